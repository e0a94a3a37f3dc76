"""Streams, samplers for distributions, and resampling."""
