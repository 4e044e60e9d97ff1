"""The tick's third stage: what the robot would do. The operator outranks a route, and a route the policy."""

import math

from runtime.core.actuators import stop_action
from runtime.core.arrays import F32, F64
from runtime.core.chassis import Chassis, Motion, steer_toward
from runtime.core.readings import Layout
from runtime.core.stages import Moment, Override, Previous, Proposal
from runtime.core.state import Composite
from runtime.core.surroundings import AHEAD
from runtime.estimation.estimate import Estimate
from runtime.loop.operator import Drive, Hold, read_orders
from runtime.loop.task import Task
from runtime.models.bundle import Bundle
from runtime.models.policy import Policy
from runtime.navigation.status import Status
from runtime.profile import Profile

_FOUND, _OWN = Status.FOUND, Override.NONE  # Looking up a member takes as long as a call.


class Proposer(Composite):
    PARTS = ("policy", "task")

    def __init__(self, profile: Profile, bundle: Bundle, layout: Layout, policy: Policy | None) -> None:
        self.policy = policy or Policy(bundle, profile, layout)
        self.task = Task(profile.task.success, layout)
        self._layout, self._pace, self._stop = layout, profile.reflex, stop_action(profile.actuators)
        self._chassis = Chassis(profile.chassis, profile.actuators) if profile.chassis else None
        self._policy_follows_route = any(each[1].channel == AHEAD for each in bundle.contract.terms)

    def propose(self, moment: Moment, estimate: Estimate, previous: Previous, logged: F32 | None) -> Proposal:
        """A `logged` output of the policy stands in for its graph and its frame."""
        policy, readings = self.policy, estimate.readings
        policy.note_sent(previous.command)
        ran = policy.run(readings, logged, moment.now_s)
        original = policy.action.copy() if ran else policy.action * math.nan
        done = self.task.is_done(policy.found, readings, moment.dt_s) or estimate.route.status == _FOUND
        orders = read_orders(self._layout, readings, moment.now_s)
        paused = orders.hold and (orders.drive is None or orders.hold == Hold.STOP)
        action, source = original, _OWN
        if paused:
            action, source = self._stop, Override.PAUSED
        elif orders.drive and self._chassis:
            action, source = self._driven(self._chassis, orders.drive), Override.OPERATOR
        elif (waypoint := estimate.route.waypoint) and self._chassis and not self._policy_follows_route:
            motion = steer_toward(waypoint.bearing_rad, self._pace.speed_mps, self._pace.turn_rps)
            action, source = self._chassis.with_motion(original, motion), Override.DETOUR
        features, perceived = policy.features.copy(), policy.perceived.copy()
        return Proposal(original, action, source, features, perceived, policy.found, done)

    def _driven(self, chassis: Chassis, drive: Drive) -> F64:
        motion = Motion(drive.ahead * self._pace.speed_mps, drive.turn * self._pace.turn_rps)
        return chassis.with_motion(self._stop, motion)
