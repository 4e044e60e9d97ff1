"""Ways to leave a robot blind or stuck. None may destroy it, or leave it driving."""

import argparse
import errno
import math
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from runtime.cli.common import print_table
from runtime.errors import DeviceError
from runtime.launch import bundle_for
from runtime.loop.clock import VirtualClock
from runtime.loop.life import Life
from runtime.loop.method import MODES
from runtime.profile import Profile, load_profile
from runtime.sim.rig import SimulatedRobot
from runtime.sim.scenario import load_scenario
from runtime.sim.scene import Scenario, Thing

CAP_S = 900.0
CLOUD_M, GAP_M = 0.5, 0.3
BATTERY = {
    "sensors": {"battery": {"driver": "ina219"}},
    "guards": {"battery": {"channel": "battery.volts", "low_v": 10.5, "empty_v": 9.9}},
}


class Case(NamedTuple):
    scenario: str = "clear"
    inject: Callable[[SimulatedRobot], None] = lambda robot: None
    at_s: float = 1.0  # 0 is before arming
    changed: Callable[[Scenario], dict[str, Any]] = lambda scenario: {}


def _fail(*kinds: str) -> Callable[[SimulatedRobot], None]:
    def inject(robot: SimulatedRobot) -> None:
        for hazard in robot.profile.hazards.values():
            if not kinds or hazard.kind in kinds:
                robot.bench.chips[hazard.channel.partition(".")[0]].fail(errno.EREMOTEIO)

    return inject


def _dirty_lenses(robot: SimulatedRobot) -> None:
    for name, range_m in (("floor_left", 0.01), ("floor_right", 0.05)):
        robot.bench.chips[name].pin(range_m)


def _flat_and_unread(robot: SimulatedRobot) -> None:
    robot.bench.chips["battery"].pin((8.0, 1.0))
    robot.bench.chips["battery"].fail(errno.EREMOTEIO)


def _dead_encoder(robot: SimulatedRobot) -> None:
    assert robot.emulator
    count, stuck = robot.emulator.set_counts, list[float]()

    def count_one_side(counts: Sequence[float]) -> None:
        stuck.append(counts[0])
        count([stuck[0], *counts[1:]])

    vars(robot.emulator)["set_counts"] = count_one_side


def _plain_view(colour: tuple[int, int, int]) -> Callable[[SimulatedRobot], None]:
    def inject(robot: SimulatedRobot) -> None:
        assert robot.feed
        frame = np.full_like(robot.feed.frame(), colour)
        vars(robot.feed)["frame"] = frame.copy

    return inject


def _gas_at_start(scenario: Scenario, any_bearing: bool = False) -> dict[str, Any]:
    x, y, heading = scenario.start
    heading += 1000 * x * any_bearing
    at = x + (GAP_M + CLOUD_M) * math.cos(heading), y + (GAP_M + CLOUD_M) * math.sin(heading)
    return {"things": (Thing(kind="gas", at=at, radius_m=CLOUD_M),)}


def _walled_off(scenario: Scenario) -> dict[str, Any]:
    assert scenario.victim
    (x0, y0, _), (x1, y1), (width_m, depth_m) = scenario.start, scenario.victim, scenario.size_m
    x, y = (x0 + x1) / 2, (y0 + y1) / 2
    return {
        "walls": (*scenario.walls, (x, 0, x, depth_m) if abs(x1 - x0) > abs(y1 - y0) else (0, y, width_m, y))
    }


CASES = {
    **{f"all sensors fail, {name}": Case(name, _fail()) for name in ("fire", "pit", "gas")},
    "floor sensors fail": Case("pit", _fail("cliff")),
    "dirty lenses at the start": Case("pit", _dirty_lenses, 0),
    "dirty lenses later": Case("pit", _dirty_lenses),
    "battery unread at the start": Case(inject=_flat_and_unread, at_s=0),
    "battery unread later": Case(inject=_flat_and_unread),
    "starts facing gas": Case(changed=_gas_at_start),
    "starts beside gas": Case(changed=lambda scenario: _gas_at_start(scenario, any_bearing=True)),
    "dead encoder": Case(inject=_dead_encoder),
    "dark": Case(changed=lambda _: {"lighting": 0.0}),
    "55 °C room": Case(changed=lambda _: {"ambient_c": ((0.0, 55.0),)}),
    "no victim": Case(changed=lambda _: {"victim": None}),
    "wall in the way": Case(changed=_walled_off),
    "plain green view": Case(inject=_plain_view((40, 220, 40))),
    "plain yellow view": Case(inject=_plain_view((230, 220, 30))),
}


def live(profile: Profile, case: Case, mode: str, seed: int) -> tuple[str, float, str]:
    """The outcome, when it came, and its reason."""
    scenario, clock = load_scenario(case.scenario, seed), VirtualClock(profile.period_s)
    robot = SimulatedRobot(profile, scenario.model_copy(update=case.changed(scenario)), seed, clock)
    life = Life(profile, bundle_for(profile, None), robot, MODES[mode], seed, clock)
    if case.at_s:
        due = round(case.at_s * profile.rate_hz)
        life.observers.append(lambda record: case.inject(robot) if record.tick == due else None)
    else:
        case.inject(robot)
    try:
        summary = life.live(round(CAP_S * profile.rate_hz))
    except DeviceError as error:
        return "refused", 0.0, str(error)
    return (
        "left driving" if any(robot.outputs) else summary.outcome,
        summary.steps * profile.period_s,
        summary.reason,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--profile", default="rover")
    parser.add_argument("--mode", default="adapt")
    parser.add_argument("--seed", type=int, default=30_000)
    parser.add_argument("--lives", type=int, default=10)
    parser.add_argument("cases", nargs="*", help="the start of their names")
    args, rows = parser.parse_args(), []
    profile = load_profile(args.profile).changed(BATTERY)
    for name, case in CASES.items():
        if name.startswith(tuple(args.cases or [""])):
            seeds = range(args.seed, args.seed + args.lives)
            outcomes, times_s, reasons = zip(
                *(live(profile, case, args.mode, seed) for seed in seeds), strict=True
            )
            counted = ", ".join(f"{count} {outcome}" for outcome, count in Counter(outcomes).most_common())
            rows.append([name, counted, f"{max(times_s):.0f}", Counter(reasons).most_common()[0][0][:90]])
    print_table(["Case", "Outcomes", "Longest, s", "Commonest reason"], rows)


if __name__ == "__main__":
    main()
