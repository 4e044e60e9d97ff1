"""The track that the robot came along: the only ground that it may reverse over unseen."""

import math
from dataclasses import dataclass, field

from runtime.core.state import Fields
from runtime.estimation.odometry import Pose

CRUMB_M = 0.05
CRUMBS = 32
AIM_CRUMBS = 4  # how far behind the tail aims
ON_TRACK_RAD = 0.5


@dataclass
class Track(Fields):
    xs: list[float] = field(default_factory=list)
    ys: list[float] = field(default_factory=list)

    def follow(self, pose: Pose, speed_mps: float) -> None:
        """Drop crumbs going forward, and pick them up going back."""
        x, y, _ = pose
        near = bool(self.xs) and math.hypot(x - self.xs[-1], y - self.ys[-1]) < CRUMB_M
        if speed_mps > 0 and not near:
            self.xs, self.ys = [*self.xs[1 - CRUMBS :], x], [*self.ys[1 - CRUMBS :], y]
        elif speed_mps < 0 and near:
            self.xs, self.ys = self.xs[:-1], self.ys[:-1]

    def is_ahead_of_start(self, pose: Pose) -> bool:
        """Whether reversing would lead back past the oldest crumb."""
        x, y, heading = pose
        dx, dy = (x - self.xs[0], y - self.ys[0]) if self.xs else (0.0, 0.0)
        return dx * math.cos(heading) + dy * math.sin(heading) > CRUMB_M / 2

    def tail_error_rad(self, pose: Pose) -> float | None:
        """How far the tail points off the track behind. None if too far, or if too little of it is known."""
        if len(self.xs) < AIM_CRUMBS:
            return None
        x, y, heading = pose
        along = math.atan2(y - self.ys[-AIM_CRUMBS], x - self.xs[-AIM_CRUMBS])
        error_rad = math.remainder(along - heading, math.tau)
        return error_rad if abs(error_rad) < ON_TRACK_RAD else None
