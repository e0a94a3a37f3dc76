"""What a call gives back: estimates and draws, with their summaries, plots and export."""
