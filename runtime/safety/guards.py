"""Which faults hold at this tick, and whether they slow the robot or stop it."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from runtime.affect.system import Feeling, Hazard
from runtime.core.arrays import F64
from runtime.core.channels import ESTOP, LINK
from runtime.core.readings import Layout, Readings
from runtime.core.stages import Moment, Proposal
from runtime.core.state import Fields
from runtime.profile import Profile
from runtime.safety.faults import Fault

CAMERA_STALE_S, LINK_STALE_S, BATTERY_STALE_S = 0.5, 0.25, 3.0
POLICY_MARGIN = 10.0  # in actuator ranges past a limit; less than this is only clamped
SHORT_LOSS_S = 2.0  # For this long a lost sensor only slows the robot.

# A motor that starts makes the battery sag, and one that stops lets it recover.
LEVEL_HOLD_S = 0.5
BATTERY_HYSTERESIS = 0.04  # of the level
BOARD_HYSTERESIS_C = 5.0

SLOWING = int(Fault.HAZARD_BLIND | Fault.BATTERY_LOW | Fault.BATTERY_UNKNOWN | Fault.BOARD_HOT)


class Watch(NamedTuple):
    """Its fault holds while sign × the value is over its level."""

    at: int
    sign: float
    level: float
    hysteresis: float
    fault: int


class Verdict(NamedTuple):
    faults: int = 0
    stopping: int = 0  # those of them that stop every motion
    slowed: bool = False
    lost: tuple[Hazard, ...] = ()  # blind for too long: no motion that they guard is allowed


SOUND = Verdict()


@dataclass
class _Memory(Fields):
    estop: bool = False
    over_since_s: list[float] = field(default_factory=list)  # inf within a level; -inf once its fault holds
    blind_since_s: list[float] = field(default_factory=list)


def stale_after_s(age_s: float, profile: Profile) -> float:
    """No limit is shorter than the two ticks that an answer may take at a low loop rate."""
    return max(age_s, 2.5 * profile.period_s)


def camera_stale_s(profile: Profile) -> float:
    assert profile.camera
    return stale_after_s(max(CAMERA_STALE_S, 2.5 / profile.camera.fps), profile)


def battery_stale_s(profile: Profile) -> float:
    assert profile.guards.battery
    sensor = profile.sensors.get(profile.guards.battery.channel.rpartition(".")[0])
    return max(BATTERY_STALE_S, 2.5 / sensor.rate_hz if sensor and sensor.rate_hz else 0.0)


def level_watches(profile: Profile, layout: Layout) -> list[Watch]:
    spec, watches = profile.guards, []
    if spec.battery:
        at = layout.require(spec.battery.channel, "guards.battery").start
        levels_v = {Fault.BATTERY_LOW: spec.battery.low_v, Fault.BATTERY_EMPTY: spec.battery.empty_v}
        watches += [Watch(at, -1, -v, BATTERY_HYSTERESIS * v, int(fault)) for fault, v in levels_v.items()]
    levels_c = {Fault.BOARD_HOT: spec.board_hot_c, Fault.BOARD_CRITICAL: spec.board_critical_c}
    for name, place in layout.slices.items():
        if name.endswith(".board_c"):
            watches += [
                Watch(place.start, 1, c, BOARD_HYSTERESIS_C, int(fault)) for fault, c in levels_c.items()
            ]
    return watches


class Guards:
    """`hazards` are those whose loss matters. Without `steers_by_camera`, a lost one is only reported."""

    def __init__(
        self, profile: Profile, layout: Layout, hazards: tuple[Hazard, ...], steers_by_camera: bool
    ) -> None:
        self._hazards, self._watches = hazards, level_watches(profile, layout)
        self._none_blind = [math.inf] * len(hazards)
        self._memory = _Memory(False, [math.inf] * len(self._watches), self._none_blind)
        self.freeze, self.thaw = self._memory.freeze, self._memory.thaw
        self._camera_stale_s = camera_stale_s(profile) if profile.camera else None
        self._link_stale_s = stale_after_s(LINK_STALE_S, profile)
        self._harmless = 0 if steers_by_camera else int(Fault.CAMERA_LOST)
        self._link = layout.index.get(LINK)
        self._estop_at = layout.slices[ESTOP].start if ESTOP in layout else None
        battery = profile.guards.battery
        self._battery = battery and (
            *(layout.slices[battery.channel].start, layout.index[battery.channel]),
            battery_stale_s(profile),
        )
        self._policy_bounds = [
            (
                at,
                spec.min - POLICY_MARGIN * (spec.max - spec.min),
                spec.max + POLICY_MARGIN * (spec.max - spec.min),
            )
            for at, spec in enumerate(profile.actuators.values())
        ]

    def check(self, moment: Moment, readings: Readings, feeling: Feeling, proposal: Proposal) -> Verdict:
        """A NaN time is stale. It never looks at a frame's pixels, which a log may lack."""
        now_s = moment.now_s
        faults = self._device_faults(readings, now_s) | self._policy_faults(proposal.original)
        if self._watches:
            faults |= self._level_faults(readings.values, now_s)
        battery_silent_s = self._battery_silent_s(readings, now_s) if self._battery else 0.0
        if battery_silent_s > 0:
            faults |= Fault.BATTERY_UNKNOWN
        blind, lost = self._blindness(feeling.blind, now_s)
        if blind:
            faults |= Fault.HAZARD_BLIND
        if not faults:
            return SOUND
        stopping = faults & ~SLOWING & ~self._harmless
        if battery_silent_s > SHORT_LOSS_S:
            stopping |= Fault.BATTERY_UNKNOWN
        if proposal.by_operator:  # An operator needs no policy, and may rescue the robot.
            stopping &= ~int(Fault.POLICY_INVALID | Fault.POLICY_RANGE)
        return Verdict(int(faults), int(stopping), bool(faults & SLOWING), lost)

    def _device_faults(self, readings: Readings, now_s: float) -> int:
        if self._estop_at is not None and readings.values.item(self._estop_at) > 0:
            self._memory.estop = True
        faults = int(Fault.ESTOP) if self._memory.estop else 0
        if self._camera_stale_s and not now_s - readings.frame_time_s <= self._camera_stale_s:
            faults |= Fault.CAMERA_LOST
        if self._link is not None and not now_s - readings.times_s.item(self._link) <= self._link_stale_s:
            faults |= Fault.LINK_LOST
        return faults

    def _policy_faults(self, action: F64) -> int:
        faults = 0
        for at, low, high in self._policy_bounds:
            if not low <= (value := action.item(at)) <= high:
                faults |= Fault.POLICY_RANGE if math.isfinite(value) else Fault.POLICY_INVALID
        return faults

    def _level_faults(self, values: F64, now_s: float) -> int:
        faults, over_since_s = 0, self._memory.over_since_s
        for row, watch in enumerate(self._watches):
            excess = watch.sign * values.item(watch.at) - watch.level
            if excess <= (-watch.hysteresis if over_since_s[row] == -math.inf else 0.0):
                over_since_s[row] = math.inf
            elif excess > 0:  # A missing value is neither, and changes nothing.
                since_s = min(over_since_s[row], now_s)
                over_since_s[row] = -math.inf if now_s - since_s >= LEVEL_HOLD_S else since_s
            if over_since_s[row] == -math.inf:
                faults |= watch.fault
        return faults

    def _battery_silent_s(self, readings: Readings, now_s: float) -> float:
        """For how long the battery's reading has been stale."""
        assert self._battery
        at, channel, stale_s = self._battery
        overdue_s = now_s - readings.times_s.item(channel) - stale_s
        return overdue_s if math.isfinite(overdue_s + readings.values.item(at)) else math.inf

    def _blindness(self, blind: tuple[Hazard, ...], now_s: float) -> tuple[bool, tuple[Hazard, ...]]:
        """Whether any hazard is blind, and those that are lost. Range and floor sensors see too little way
        ahead to wait for."""
        if not (blind and self._hazards):
            self._memory.blind_since_s = self._none_blind
            return False, ()
        before = zip(self._hazards, self._memory.blind_since_s, strict=True)
        self._memory.blind_since_s = [
            min(since_s, now_s) if each in blind else math.inf for each, since_s in before
        ]
        return True, tuple(
            hazard
            for hazard, since_s in zip(self._hazards, self._memory.blind_since_s, strict=True)
            if hazard.required
            and now_s - since_s >= (0 if hazard.kind in ("range", "cliff") else SHORT_LOSS_S)
        )
