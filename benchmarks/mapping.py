"""`onelife map` on the Intel Research Lab's log against yag-slam. Run alone, it shows how costs grow."""

import importlib.util
import math
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.drives import CHASSIS, WIDTH_M, Faults, Point, corridors, drive, rms_after_fit_m
from benchmarks.row import Row
from benchmarks.timing import one_core
from runtime.cli.common import print_table
from runtime.errors import InputError
from runtime.estimation.mapper import Mapper
from runtime.navigation.trip import Planner
from runtime.sim.world import World

BLOCK_M = {2: 10.5, 6: 15.0}  # by the blocks a side, for floors of 250 and 2,500 m²


def _processor_s(*arguments: object) -> float:
    """Of a whole process, with its imports."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, "-m", *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def _positions_m(path: Path) -> np.ndarray:
    return np.loadtxt(path, delimiter=",", skiprows=1, usecols=(1, 2))


def measure(quick: bool) -> Row:
    log = Path(os.environ.get("ONELIFE_TEST_DATA", ""), "laser", "intel.clf")
    if not log.is_file():
        raise InputError("the mapping row needs laser/intel.clf in the folder that ONELIFE_TEST_DATA names")
    if not importlib.util.find_spec("yag_slam"):
        raise InputError("the mapping row needs yag-slam, which comes with the 'bench' extra")
    rounds = 1 if quick else 5
    with tempfile.TemporaryDirectory() as folder, one_core():
        paths = Path(folder, "path.csv"), Path(folder, "peer.csv")
        ours, peer = (
            ("runtime", "map", log, "-o", folder, "--force"),
            ("benchmarks.mapping_peer", log, paths[1]),
        )
        _processor_s(*ours)  # to compile
        times_s = [(_processor_s(*ours), _processor_s(*peer)) for _ in range(rounds)]
        reference_m = _positions_m(log.with_suffix(".reference.csv"))
        ours_m, peer_m = (rms_after_fit_m(_positions_m(path), reference_m) for path in paths)
    ours_ms, peer_ms = (1e3 * statistics.median(column) for column in zip(*times_s, strict=True))
    name = f"yag-slam, {peer_m:.3f} m off to our {ours_m:.3f}"
    return Row("mapping", ours_ms, peer_ms, name, "ms", rounds, 2.0, {"ours_m": ours_m, "peer_m": peer_m})


def _lattice(blocks: int) -> list[Point]:
    """Along every corridor of a square of blocks, first one way and then the other, and home."""
    snake = [
        (along, across) for across in range(blocks + 1) for along in (0, blocks)[:: -1 if across % 2 else 1]
    ]
    back = [(across, along) for along, across in snake][::-1]
    route = [*snake, *back]
    return [
        (BLOCK_M[blocks] * x, BLOCK_M[blocks] * y)
        for n, (x, y) in enumerate(route)
        if not n or route[n - 1] != (x, y)
    ]


def _replan_ms(mapper: Mapper, target: Point) -> str:
    """From the start, across the finished map."""
    planner, grid, times_s = Planner(CHASSIS.radius_m), mapper.grid, []
    rows, columns = grid.log_odds.shape
    planner.chart.redraw(grid.log_odds, grid.origin_m, (0, rows, 0, columns))
    for _ in range(9):
        began_s, (_, reaches) = time.process_time(), planner.route((0.0, 0.0), target, 1.0, math.inf)
        times_s.append(time.process_time() - began_s)
        assert reaches
    return f"{1e3 * statistics.median(times_s):.1f}"


def growth(blocks: int, laps: int) -> list[object]:
    route, mapper = _lattice(blocks), Mapper(has_gyro=True)
    world = World(corridors(route, 3.0, blocks), CHASSIS)
    scans_s, closures_s, worst_m = list[float](), list[float](), 0.0
    for sample in drive(world, route * laps, Faults()):
        loops, began_s = mapper.graph.loops, time.process_time()
        if mapper.update(sample.time_s, sample.odometry, sample.ranges_m):
            spent_s = time.process_time() - began_s
            (closures_s if mapper.graph.loops > loops else scans_s).append(spent_s)
            worst_m = max(worst_m, math.dist(mapper.to_map(sample.odometry)[:2], sample.truth[:2]))
    return [
        f"{2 * (blocks + 1) * blocks * BLOCK_M[blocks] * WIDTH_M:,.0f}",
        f"{sample.time_s / 60:.0f}",
        f"{1e3 * statistics.median(scans_s):.2f}",
        f"{1e3 * statistics.median(closures_s):.1f}",
        f"{1e3 * max(closures_s):.0f}",
        f"{1e3 * (sum(scans_s) + sum(closures_s)) / sample.time_s:.1f}",
        f"{sum(array.nbytes for array in mapper.freeze().values()) / 1e6:.1f}",
        f"{worst_m:.2f}",
        _replan_ms(mapper, (10.0, 0.0)),
        _replan_ms(mapper, max(route)),
    ]


if __name__ == "__main__":
    growth(2, 1)  # to compile
    print_table(
        (
            "m²",
            "Minutes",
            "Scan, ms",
            "Closure, ms",
            "Slowest, ms",
            "ms a second",
            "State, MB",
            "Worst error, m",
            "Replan of 10 m, ms",
            "Corner to corner, ms",
        ),
        [growth(2, 1), growth(6, 1), growth(2, 22)],
    )
