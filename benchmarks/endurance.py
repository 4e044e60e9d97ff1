"""Long runs of the loop: `python -m benchmarks.endurance deadlines|memory|idle`.

With `--profile scout --scenario MAP.yaml`, or `--model BUNDLE --env ENV`, the first two take that life
instead of the rover's. Its deadlines are timed with the live page open.
"""

import argparse
import contextlib
import functools
import json
import os
import select
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

from benchmarks.endless import endless_life
from benchmarks.live_page import post
from runtime.cli.common import print_json, whole_number
from runtime.ground.console.live import watching_here
from runtime.launch import Launch, open_life
from runtime.loop.clock import RealClock, VirtualClock
from runtime.loop.record import Record
from runtime.loop.summary import Durations, Summary
from runtime.sim.chips.chip import Chip
from runtime.sim.feed import CameraFeed
from runtime.sim.rig import Drivetrain

WITNESS_PERIOD_S = 0.002


def witness(core: int) -> None:
    """Sleep on one core above every other task until stdin closes, and say when that core stood still."""
    os.sched_setaffinity(0, {core})
    with contextlib.suppress(PermissionError):
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(99))
    stalls, slept_s = [], time.monotonic()
    while not select.select([sys.stdin], [], [], WITNESS_PERIOD_S)[0]:
        if (woke_s := time.monotonic()) - slept_s > 2 * WITNESS_PERIOD_S:
            stalls.append((slept_s, woke_s))
        slept_s = woke_s
    print(json.dumps(stalls))


def _watch_memory(launch: Launch, steps: int) -> list[float]:
    """A list that gains the resident megabytes at each tenth of the life."""
    resident_mb = []

    def note(record: Record) -> None:
        if (record.tick + 1) % max(1, steps // 10) == 0:
            pages = int(Path("/proc/self/statm").read_text().split()[1])
            resident_mb.append(round(pages * os.sysconf("SC_PAGE_SIZE") / 1e6, 1))
            print(f"{record.tick + 1} ticks: {resident_mb[-1]} MB", file=sys.stderr, flush=True)

    launch.life.observers.append(note)
    return resident_mb


def view(url: str) -> None:
    """Ask for views as the live page does, until the life is over."""
    with contextlib.suppress(OSError):
        since_s = 0.0
        while True:
            since_s = post(url + "view", since_s=since_s)["now_s"]


def _live_watched(launch: Launch, steps: int, log: Path) -> Summary:
    with watching_here(launch) as url:
        viewer = subprocess.Popen([sys.executable, "-m", "benchmarks.endurance", "view", "--url", url])
        summary = launch.live(steps, log)
    viewer.wait()
    return summary


def _time_steps(launch: Launch) -> Durations:
    """The tick alone. A life's `work_ms` also holds the reading and driving of a simulated body."""
    durations, step = Durations(), launch.life.tick.step

    def timed_step(*given: Any) -> Record:
        began_s, record = time.perf_counter(), step(*given)
        durations.add(time.perf_counter() - began_s)
        return record

    vars(launch.life.tick)["step"] = timed_step
    return durations


def deadlines(steps: int, log: Path, given: Launch | None = None) -> dict[str, Any]:
    """By default, 100 Hz at full load. A miss is the machine's if a witness lost half of the same time."""
    command = [sys.executable, "-m", "benchmarks.endurance", "witness", "--core"]
    witnesses = [
        subprocess.Popen([*command, str(core)], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        for core in os.sched_getaffinity(0)
    ]
    launch = given or endless_life(RealClock(0.01), 100)
    clock, period_s, steps_taken = launch.life.clock, launch.life.profile.period_s, _time_steps(launch)
    origin_s = time.monotonic() - clock.now()
    misses: list[tuple[float, float]] = []
    missed, last_s, shortest_gap_s = 0, -1.0, 1.0

    def note(record: Record) -> None:
        nonlocal missed, last_s, shortest_gap_s
        if clock.missed > missed:
            misses.append((origin_s + record.time_s - clock.late_s, origin_s + record.time_s))
        missed, last_s, shortest_gap_s = (
            clock.missed,
            record.time_s,
            min(shortest_gap_s, record.time_s - last_s),
        )

    launch.life.observers.append(note)
    _watch_memory(launch, steps)
    summary = _live_watched(launch, steps, log) if given else launch.live(steps, log)
    cores = [json.loads(each.communicate()[0]) for each in witnesses]

    def stood_still_s(begin_s: float, end_s: float) -> float:
        return max(sum(max(0, min(end_s, to) - max(begin_s, since)) for since, to in core) for core in cores)

    unexplained_ms = [
        round(1e3 * (woke_s - due_s), 1)
        for due_s, woke_s in misses
        if stood_still_s(due_s - period_s, woke_s) < (woke_s - due_s) / 2
    ]
    figures = {
        "tick_ms": steps_taken.figures_ms(),
        "late_ticks": len(misses),
        "machine_stalls": sum(map(len, cores)),
        "unexplained_late_ms": unexplained_ms,
    }
    return {**summary.as_dict(), **figures, "shortest_gap_ms": 1e3 * shortest_gap_s, "load": os.getloadavg()}


def memory(steps: int, log: Path, given: Launch | None = None) -> dict[str, Any]:
    """An adaptive, recorded life on the virtual clock."""
    # Few checkpoints and no frames in the log keep the run to minutes.
    recording = {"checkpoint_s": 100, "frames": False}
    launch = given or endless_life(VirtualClock(0.01), 100, "adapt", recording=recording)
    resident_mb = _watch_memory(launch, steps)
    return {**launch.live(steps, log).as_dict(), "resident_mb": resident_mb}


def idle(steps: int, log: Path) -> dict[str, Any]:
    """The share of a core that a recorded frozen life takes at 20 Hz, and how much of it is the simulator."""
    launch, samples, simulated_s = endless_life(RealClock(0.05), 20, "frozen"), [], [0.0]

    def timed(function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*given: Any) -> Any:
            began_s, result = time.thread_time(), function(*given)
            if threading.current_thread().name != "controller":  # All of that thread is counted below.
                simulated_s[0] += time.thread_time() - began_s
            return result

        return call

    def note(record: Record) -> None:
        if record.tick in (0, steps - 1):
            (controller,) = [each.ident or 0 for each in threading.enumerate() if each.name == "controller"]
            controller_s = time.clock_gettime(time.pthread_getcpuclockid(controller))
            samples.append(np.array([record.time_s, time.process_time(), simulated_s[0] + controller_s]))

    launch.life.observers.append(note)
    with contextlib.ExitStack() as patches:
        for owner, name in ((Chip, "exchange"), (CameraFeed, "frame"), (Drivetrain, "move")):
            patches.enter_context(mock.patch.object(owner, name, timed(getattr(owner, name))))
        launch.live(steps, log)
    wall_s, used_s, simulator_s = samples[1] - samples[0]
    shares = {"runtime_percent": used_s - simulator_s, "simulator_percent": simulator_s}
    return {name: round(100 * spent_s / wall_s, 2) for name, spent_s in shares.items()}


RUNS: dict[str, tuple[Callable[..., dict[str, Any]], int]] = {
    "deadlines": (deadlines, 60_000),
    "memory": (memory, 1_000_000),
    "idle": (idle, 600),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", choices=[*RUNS, "witness", "view"])
    parser.add_argument("--steps", type=whole_number(2, 10**9))
    parser.add_argument("--core", type=int, default=0, help=argparse.SUPPRESS)
    parser.add_argument("--url", help=argparse.SUPPRESS)
    for name in ("profile", "scenario", "model", "env"):
        parser.add_argument(f"--{name}")
    args = parser.parse_args()
    if args.run not in RUNS:
        witness(args.core) if args.run == "witness" else view(args.url)
        return
    run, steps = RUNS[args.run]
    if args.run != "idle" and (args.scenario or args.env):
        setting, realtime = {"scenario": args.scenario, "env": args.env}, args.run == "deadlines"
        launch = open_life(args.profile, args.model, mode="adapt", realtime=realtime, **setting)
        steps = round((600 if realtime else 7200) * launch.life.profile.rate_hz)
        run = functools.partial(run, given=launch)
    with tempfile.TemporaryDirectory() as folder:
        print_json(run(args.steps or steps, Path(folder, "life.mcap")))


if __name__ == "__main__":
    main()
