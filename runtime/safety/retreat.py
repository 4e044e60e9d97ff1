"""Backing out of gas, whatever the route says: a cloud has no bearing, so only the way in is known."""

import math
from dataclasses import dataclass

from runtime.affect.system import Feeling, Hurt
from runtime.core.chassis import STEERING_S, Motion
from runtime.core.state import Fields

DEEP_LEVEL = 0.25  # Less than this is the whiff that going round a cloud brings.
RETREAT_M = 0.6
# At a creep the sensor keeps up with the air, so the robot may go deeper, as it must to pass in a corridor.
CREEPING_MPS, CREEPING_S, CREEPING_LEVEL = 0.2, 3.0, 0.75
# A robot that was set down beside a cloud has no track to go back along, and would die there.
# It feels its way off, and if the air gets worse it backs straight out. It then knows little of where the
# cloud is, so it goes slowly for a while.
SET_DOWN_M, FEELING_M, FEELING_MPS, WARY_MPS, WARY_S = 0.4, 0.2, 0.12, 0.25, 20.0


def _clouds(feeling: Feeling) -> list[Hurt]:
    return [hurt for hurt in feeling.hurts if hurt.hazard.lag_s and hurt.hazard.keep_out_m]


def feeling_its_way(travelled_m: float, feeling: Feeling) -> Motion | None:
    """Only a straight line shows which way the air gets worse."""
    in_gas_alone = travelled_m < FEELING_M and 0 < len(_clouds(feeling)) == len(feeling.hurts)
    return Motion(FEELING_MPS, 0.0) if in_gas_alone else None


@dataclass
class Retreat(Fields):
    ends_s: float = -math.inf
    climbing: bool = False  # A lagging sensor goes on rising on the way out, so one climb counts once.
    hurried_s: float = -math.inf  # when it last advanced at more than a creep
    backed_out_s: float = -math.inf  # when it ends backing out past where it was set down

    @property
    def under_way(self) -> bool:
        return self.ends_s > -math.inf

    def begin(
        self,
        now_s: float,
        feeling: Feeling,
        speed_mps: float,
        on_track: bool,
        reverse_mps: float,
        set_down: bool,
    ) -> Hurt | None:
        """What it starts to back away from at this tick, if anything."""
        self.hurried_s = now_s if speed_mps > CREEPING_MPS else self.hurried_s
        deep = DEEP_LEVEL if now_s < self.hurried_s + CREEPING_S else CREEPING_LEVEL
        if set_down or now_s < self.backed_out_s + WARY_S:
            deep = DEEP_LEVEL / 2
        cause = next((hurt for hurt in _clouds(feeling) if hurt.rising and hurt.level > deep), None)
        new, self.climbing = not self.climbing, cause is not None
        if not (cause and new and on_track):
            return None
        self.ends_s = now_s + RETREAT_M / reverse_mps
        self.backed_out_s = self.ends_s if set_down else self.backed_out_s
        return cause

    def top_mps(self, now_s: float) -> float:
        return WARY_MPS if now_s < self.backed_out_s + WARY_S else math.inf

    def motion(self, now_s: float, tail_error_rad: float | None, reverse_mps: float) -> Motion | None:
        tail_error_rad = 0.0 if now_s < self.backed_out_s else tail_error_rad
        if tail_error_rad is None or now_s >= self.ends_s:
            self.ends_s = -math.inf
            return None
        return Motion(-reverse_mps, tail_error_rad / STEERING_S)
