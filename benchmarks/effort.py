"""Recovery against the learner's share of a core: `python -m benchmarks.effort DIR PLOT.png`.

It lives four of Go1's faults at each effort. It needs what `benchmarks.recovery` does, and shares its DIR.
"""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.recovery import EARLY, LATE, ROBOTS, bundle_of, lives, won_back
from runtime.cli.common import print_table
from runtime.core.arrays import F64

EFFORTS = (0.06, 0.12, 0.25, 0.5, 1.0)
FAULTS = ("weak:0.2:6,7,8", "encoder:0.5:8", "payload:10", "lock:0:1")
SPANS = {"5 to 15 s": EARLY, "Last 30 s": LATE}


def measure(folder: Path, effort: float, seeds: range) -> F64:
    """The share of a core, and of the loss that is won back in each span."""
    given = bundle_of(folder, "go1", False), ROBOTS["go1"]
    healthy, rows = lives(*given, "none", "frozen", 1, seeds), []
    for fault in FAULTS:
        frozen, ours = (
            lives(*given, fault, "frozen", 1, seeds),
            lives(*given, fault, "onelife", effort, seeds),
        )
        rows.append(
            [ours.learner_s / 60, *(won_back(ours, frozen, healthy, span) for span in SPANS.values())]
        )
    shares: F64 = np.minimum(rows, 1).mean(axis=0)
    return shares


def plot(percents: F64, path: Path) -> None:
    figure = Figure(figsize=(6, 3.4), layout="constrained")
    axes = figure.subplots()
    for name, won in zip(SPANS, percents.T[1:], strict=True):
        axes.plot(percents[:, 0], won, marker="o", label=name)
    for effort, (core, _, won) in zip(EFFORTS, percents, strict=True):
        axes.annotate(f"{effort:g}", (core, won), (0, 6), textcoords="offset points", ha="center")
    axes.set(xlabel="the learner's share of a core (%), marked with its effort", ylabel="loss won back (%)")
    axes.set(xlim=(0, None), ylim=(0, 105))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower right", frameon=False)
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("plot", type=Path)
    parser.add_argument("--seed", type=int, default=100, help="the first of five")
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    shares = np.array([measure(args.folder, effort, range(args.seed, args.seed + 5)) for effort in EFFORTS])
    rows = [[effort, *(f"{each:.1%}" for each in row)] for effort, row in zip(EFFORTS, shares, strict=True)]
    print_table(["Effort", "Core", *SPANS], rows)
    plot(100 * shares, args.plot)


if __name__ == "__main__":
    main()
