"""What the examples share: a table of estimates beside exact answers, and `--plot DIR` to save figures."""

import argparse
from pathlib import Path
from typing import NamedTuple

import buffon


class Row(NamedTuple):
    quantity: str
    method: str
    estimate: buffon.Estimate
    exact: float


def entry(estimate, index):
    """One entry of an array-valued estimate."""
    return buffon.Estimate(estimate.value[index], estimate.stderr[index], reason=estimate.reason)


def print_table(rows):
    cells = [("quantity", "method", "estimate", "exact", "errors off")]
    for quantity, method, estimate, exact in rows:
        off = (estimate.value - exact) / estimate.stderr
        cells.append((quantity, method, f"{estimate}", f"{exact:.7g}", f"{off:+.1f}"))
    widths = [max(map(len, column)) for column in zip(*cells)]
    cells.insert(1, tuple("-" * width for width in widths))
    for line in cells:
        print("  ".join(map(str.ljust, line, widths)).rstrip())


def main(solve, description):
    """`solve()` gives the table's rows, and a function that draws each figure, by name."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--plot", metavar="DIR", type=Path, help="save the figures here, as PNG")
    folder = parser.parse_args().plot
    print(description)
    rows, figures = solve()
    print_table(rows)
    if folder:
        save(figures, folder)


def save(figures, folder):
    import matplotlib.pyplot as plt

    folder.mkdir(parents=True, exist_ok=True)
    for name, draw in figures.items():
        draw()
        plt.savefig(folder / f"{name}.png", dpi=130)
        plt.close()
        print("saved", folder / f"{name}.png")
