"""What the operator asks for. Orders are channels, so they are logged and replay like a sensor's readings."""

import math
from enum import IntEnum
from typing import NamedTuple

from runtime.core.findings import Verdict
from runtime.core.readings import Layout, Readings

HOLD, DRIVE, GOAL, VERDICT = "operator.hold", "operator.drive", "operator.goal", "operator.verdict"
# The hold is a `Hold`. The drive is ahead, left and anticlockwise, each as a share of the fastest.
# The goal is an `Errand` with x and y in the map's frame. The verdict is a find's number and its index below.
CHANNELS = {HOLD: 1, DRIVE: 3, GOAL: 3, VERDICT: 2}
VERDICTS: tuple[Verdict, ...] = ("unconfirmed", "confirmed", "dismissed")
DRIVE_SILENCE_S = 0.3


class Hold(IntEnum):
    NONE = 0  # The robot goes its own way.
    PAUSE = 1  # It stands still unless it is driven.
    STOP = 2  # Its life ends.


class Errand(IntEnum):
    SEARCH = 0
    GO = 1
    HOME = 2


class Goal(NamedTuple):
    errand: Errand
    x_m: float
    y_m: float
    time_s: float  # when it was given, which tells a new order from the last one


class Drive(NamedTuple):
    ahead: float
    left: float
    turn: float


class Orders(NamedTuple):
    """Each stays as it is until the operator gives another, except the drive, which lapses."""

    hold: Hold = Hold.NONE
    drive: Drive | None = None
    goal: Goal | None = None
    verdict: tuple[int, Verdict] | None = None  # the newest, with its find's number


NO_ORDERS = Orders()


def read_orders(layout: Layout, readings: Readings, time_s: float) -> Orders:
    first = layout.index.get(HOLD)  # A life may have been logged without these channels.
    if first is None:
        return NO_ORDERS
    times_s = readings.times_s[first : first + len(CHANNELS)].tolist()
    if all(map(math.isnan, times_s)):
        return NO_ORDERS
    hold_s, drive_s, goal_s, verdict_s = times_s
    (hold,), drive, (errand, x_m, y_m), (find, verdict) = (
        readings.values[layout.slices[name]].tolist() for name in CHANNELS
    )
    return Orders(
        Hold.NONE if math.isnan(hold_s) else Hold(int(hold)),
        Drive(*drive) if time_s - drive_s < DRIVE_SILENCE_S and any(drive) else None,
        None if math.isnan(goal_s) else Goal(Errand(int(errand)), x_m, y_m, goal_s),
        None if math.isnan(verdict_s) else (int(find), VERDICTS[int(verdict)]),
    )
