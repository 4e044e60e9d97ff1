"""The protect and limit stages alone, on a body that does what it is told."""

import math

import numpy as np

from runtime.affect.system import Affect, Feeling, Hurt
from runtime.core.chassis import REST, Chassis, Motion
from runtime.core.readings import Layout, Readings
from runtime.core.stages import Moment, Override, Previous, Proposal
from runtime.estimation.estimate import Estimate, Route
from runtime.loop.method import find_method
from runtime.loop.robot import robot_layout
from runtime.profile import load_profile
from runtime.safety.limits import Limits
from runtime.safety.protection import Protection

DT_S = 0.05
CALM = Feeling(*[0.0] * 14, math.inf, 0.0, (), (), np.zeros(0))._replace(safety_distance=1.0)
ROVER = load_profile("rover").changed(
    {"actuators": {side: {"slew_per_s": 1000} for side in ("left", "right")}}
)
AHEAD = Motion(0.6, 0.0)
BACK, SPIN = Motion(-0.6, 0.0), Motion(0.0, 1.0)
SLEWED = {side: {"slew_per_s": 6} for side in ("left", "right")}
REAR = {
    "sensors": {"rear": {"driver": "tfluna", "address": 0x13, "mount": {"yaw_deg": 180}}},
    "hazards": {"behind": {"channel": "rear.range_m", "kind": "range"}},
}
LIDAR = {
    "sensors": {"lidar": {"driver": "ld19"}},
    "hazards": {"obstacle": {"channel": "lidar.scan_m"}},
}


class Bench:
    """`values` and `ages_s` are by channel, and stay as they are set."""

    def __init__(self, profile=ROVER, mode="reflex", steers_by_camera=True, seed=0, extra=(), **changes):
        self.profile = profile = profile.changed(changes)
        widths = robot_layout(profile).widths
        hazard_channels = {hazard.channel: 1 for hazard in profile.hazards.values()}
        self.layout = layout = Layout({**hazard_channels, **widths, **dict(extra)})
        hazards = Affect(profile.hazards, layout, profile.sensors, find_method(mode), 1.0).hazards
        self.hazards = {hazard.name: hazard for hazard in hazards}
        self.protection = Protection(profile, layout, find_method(mode), hazards, steers_by_camera, seed)
        self.limits = Limits(profile)
        self.chassis = profile.chassis and Chassis(profile.chassis, profile.actuators)
        self.previous = Previous(np.zeros(len(profile.actuators)))
        self.tick, self.pose, self.motion, self.stuck = 0, (0.0, 0.0, 0.0), REST, False
        self.values, self.ages_s, self.frame_age_s = {}, {}, 0.0
        self.route_lag_s, self.waypoint = math.inf, None
        self.travelled_m = 10.0  # It is well past the place where it was set down.

    @property
    def now_s(self):
        return 100 + self.tick * DT_S

    def hurt(self, name, damage=0.5, rising=True, ahead_m=1.0, aside_m=0.0):
        return Hurt(self.hazards[name], damage, damage, rising, ahead_m, aside_m)

    def readings(self):
        layout = self.layout
        values, times_s = np.zeros(layout.size), np.full(len(layout.index), self.now_s)
        if self.chassis:
            moving = not self.stuck
            values[layout.slices["odometry.wheels_mps"]] = self.chassis.wheels_mps(
                self.previous.command * moving
            )
        for name, value in self.values.items():
            values[layout.slices[name]] = value
        for name, age_s in self.ages_s.items():
            times_s[layout.index[name]] -= age_s
        return Readings(values, times_s, None, self.now_s - self.frame_age_s)

    def step(self, wish=AHEAD, *hurts, blind=(), source=Override.NONE, done=False, vetoed=False, **feeling):
        """Gives what the protect stage gave. `sent` is then the motion, or the action, that was sent."""
        action = np.array(wish, float)
        if isinstance(wish, Motion):
            action = self.chassis.with_motion(np.zeros(2), wish)
        adapted, original = feeling.pop("adapted", action), np.array(feeling.pop("original", action), float)
        damage = max((hurt.damage for hurt in hurts), default=0.0)
        given = {"damage": damage, "pain": damage, "hurts": hurts, **feeling}
        felt = CALM._replace(blind=tuple(self.hazards[name] for name in blind), **given)
        route = Route(self.waypoint, 0, self.now_s - self.route_lag_s)
        moment = Moment(self.tick, self.now_s, DT_S)
        estimate = Estimate(self.readings(), self.pose, self.motion, self.travelled_m, route)
        proposal = Proposal(
            original if source or adapted is not action else action, action, source, None, None, 0.0, done
        )
        protected = self.protection.protect(
            moment, estimate, felt, proposal, np.asarray(adapted, float), self.previous, vetoed
        )
        command, self.override = self.limits.limit(moment, protected, self.previous)
        self.previous, self.tick = Previous(command, self.override, protected.faults), self.tick + 1
        self.sent = self.chassis.motion_of(command) if self.chassis else command
        if self.chassis:
            self.motion, (x, y, heading) = REST if self.stuck else self.sent, self.pose
            run_m = self.motion.speed_mps * DT_S
            self.travelled_m += abs(run_m)
            self.pose = (
                x + run_m * math.cos(heading),
                y + run_m * math.sin(heading),
                heading + self.motion[1] * DT_S,
            )
        return protected

    def run(self, seconds, *given, **named):
        return [self.step(*given, **named) for _ in range(round(seconds / DT_S))][-1]

    def time_until(self, holds, *given, limit_s=400, **named):
        """The seconds until a step's result satisfies `holds`, that step included."""
        began = self.tick
        while not holds(self.step(*given, **named)):
            if (self.tick - began) * DT_S > limit_s:
                return math.inf
        return (self.tick - began) * DT_S
