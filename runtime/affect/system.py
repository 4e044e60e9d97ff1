"""The tick's second stage: from hazard readings and the discriminator's error to pain and pleasure."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from runtime.affect.damage import FELT, STALL, TAUGHT, USUAL_RADIUS_M, curve_table, is_scan, sense
from runtime.affect.distance_model import DistanceModel
from runtime.affect.modulators import MOOD, SETTINGS, SIGNALS, SWITCHES, modulate
from runtime.affect.safety_distance import EDGE, EDGES, safety_distance
from runtime.core.arrays import F64, Array, Frozen, filled, flat
from runtime.core.jit import tick_kernel
from runtime.core.method import Method
from runtime.core.readings import Layout
from runtime.core.spec.hazards import HazardSpec
from runtime.core.spec.sensors import SensorSpec
from runtime.core.stages import Moment, Override, Previous
from runtime.estimation.estimate import Estimate
from runtime.models.taught import Sight

STALL_AHEAD_M = 0.3  # where whatever stalls the wheels is taken to be
_OWN_WAY = frozenset({Override.NONE, Override.LIMIT})


class Hazard(NamedTuple):
    """What never changes about one hazard."""

    name: str
    kind: str
    channel: str  # empty for a stall, and for what a taught model sees
    required: bool
    all_round: bool  # It is a scan.
    yaw_rad: float
    lag_s: float
    keep_out_m: float


class Hurt(NamedTuple):
    """A hazard that does damage now. Its source seems to be at that place, from the middle of the body."""

    hazard: Hazard
    damage: float
    level: float  # 1 at the end of its curve
    rising: bool
    ahead_m: float
    aside_m: float


class Feeling(NamedTuple):
    damage: float
    damage_trend: float  # per second
    pain: float
    pain_modulator: float
    success: float
    pleasure: float
    pleasure_modulator: float
    discriminator_error: float
    safety_distance: float  # 1 far from any sharp change, 0 at one
    exploration: float  # the share of the profile's cap
    pull: float  # the weight of the discriminator's reward
    reward: float
    arousal: float  # how much is wrong, from 0 to 1
    phase: float  # a `Phase`
    top_mps: float  # the speed at which every hazard can still warn in time
    back_mps: float  # the same in reverse, as far as any sensor sees behind
    hurts: tuple[Hurt, ...]
    blind: tuple[Hazard, ...]  # those with no usable reading
    felt: F64  # every hazard's `FELT`, flat: `.view(FELT)` names the fields

    @property
    def cause(self) -> str:
        """The name of the hazard that does the most damage, if any does."""
        return max(self.hurts, key=lambda hurt: hurt.damage).hazard.name if self.hurts else ""


assert Feeling._fields[: len(SIGNALS)] == SIGNALS


@tick_kernel
def feel(
    settings: Array,
    mood: Array,
    curves: Array,
    felt: Array,
    edges: Array,
    values: F64,
    times_s: F64,
    now_s: float,
    dt_s: float,
    x: float,
    y: float,
    speed_mps: float,
    raw_error: float,
    overridden: bool,
    learned_distance: float,
) -> tuple[int, float, float]:
    """Advance the mood, and give the blind hazards' bits and the speeds. `learned_distance` may be NaN."""
    now = mood[0]
    damage, blind = sense(curves, felt, values, times_s, now_s, abs(speed_mps) * dt_s)
    if not settings[0].use_safety_distance:
        now.safety_distance = 1.0
    elif math.isnan(learned_distance):
        now.safety_distance = safety_distance(curves, felt, edges, x, y, speed_mps, now_s)
    else:
        now.safety_distance = learned_distance
    modulate(settings[0], now, damage, raw_error, overridden, dt_s)
    top_mps, back_mps = math.inf, 0.0
    for state in felt:
        top_mps, back_mps = min(top_mps, state.top_mps), max(back_mps, state.back_mps)
    return blind, top_mps, back_mps


class Affect:
    """`threshold` is the discriminator's error above which the robot is off course."""

    def __init__(
        self,
        hazards: Mapping[str, HazardSpec],
        layout: Layout,
        sensors: Mapping[str, SensorSpec],
        method: Method,
        threshold: float,
        distance_model: DistanceModel | None = None,
        radius_m: float = USUAL_RADIUS_M,
    ) -> None:
        switches = {f"use_{name}": getattr(method, name) for name in SWITCHES}
        self.settings = filled(SETTINGS, threshold=threshold, **switches)
        self.curves = curve_table(hazards, layout, sensors, radius_m)
        self.felt = np.zeros(len(self.curves), FELT)
        self.edges, self.mood = np.zeros(EDGES, EDGE), np.zeros(1, MOOD)
        named = [
            (name, spec.kind, spec.channel, spec.required, is_scan(spec, layout.widths[spec.channel]))
            for name, spec in hazards.items()
        ]
        named += [("stall", "impact", "", False, False), ("taught", "other", "", False, False)]
        numbers = self.curves[["yaw_rad", "lag_s", "keep_out_m"]].tolist()
        self.hazards = tuple(Hazard(*words, *row) for words, row in zip(named, numbers, strict=True))
        self._distance_model = distance_model
        self._state = {name: flat(getattr(self, name)) for name in ("felt", "edges", "mood")}
        self._signals, self._felt = self._state["mood"][: len(SIGNALS)], self._state["felt"]
        self._damage, self._ahead_m, self._aside_m, self._level, self._change = (
            self.felt[name] for name in ("damage", "ahead_m", "aside_m", "level", "change")
        )
        self._stall_severity = self.curves["severity"].item(STALL)
        self.reset()

    def feel(self, moment: Moment, estimate: Estimate, previous: Previous, sight: Sight | None) -> Feeling:
        self._damage[STALL] = self._stall_severity * previous.stalled
        if sight:
            self._damage[TAUGHT] = sight.damage
            self._ahead_m[TAUGHT], self._aside_m[TAUGHT] = sight.ahead_m, sight.aside_m
        learned = self._distance_model.run(self.felt) if self._distance_model else math.nan
        readings, (x, y, _) = estimate.readings, estimate.pose
        overridden = previous.override not in _OWN_WAY  # That explains an error.
        blind, top_mps, back_mps = feel(
            self.settings, self.mood, self.curves, self.felt, self.edges, readings.values, readings.times_s,
            moment.now_s, moment.dt_s, x, y, estimate.motion.speed_mps,
            previous.discriminator_error, overridden, learned,
        )  # fmt: skip
        signals = self._signals.tolist()
        hurts = self._hurts() if signals[0] > 0 else ()
        lost = tuple(each for bit, each in enumerate(self.hazards) if blind >> bit & 1) if blind else ()
        return Feeling._make((*signals, top_mps, back_mps, hurts, lost, self._felt.copy()))

    def _hurts(self) -> tuple[Hurt, ...]:
        return tuple(
            Hurt(
                self.hazards[at],
                damage,
                self._level.item(at),
                self._change.item(at) > 0,
                self._ahead_m.item(at),
                self._aside_m.item(at),
            )
            for at, damage in enumerate(self._damage.tolist())
            if damage > 0
        )

    def reset(self) -> None:
        for array in self._state.values():
            array[:] = 0
        self.edges["until_s"] = -math.inf
        self._ahead_m[STALL] = STALL_AHEAD_M

    def freeze(self) -> Frozen:
        return {name: array.copy() for name, array in self._state.items()}

    def thaw(self, frozen: Frozen) -> None:
        for name, array in self._state.items():
            array[:] = frozen[name]
