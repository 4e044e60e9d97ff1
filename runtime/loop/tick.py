"""The one tick function: readings and a time in; a command and a record out.

It does no I/O and reads no clock, so the robot, the simulator and a replay all run the very same steps.
"""

import math

import numpy as np

from runtime.affect.damage import USUAL_RADIUS_M
from runtime.affect.distance_model import DistanceModel
from runtime.affect.system import Affect
from runtime.core.actuators import stop_action
from runtime.core.arrays import F32, Frozen
from runtime.core.job import Weights
from runtime.core.method import Method
from runtime.core.readings import Layout, Readings
from runtime.core.stages import Moment, Override, Previous
from runtime.core.state import Composite
from runtime.estimation.legs import estimator_for
from runtime.learning.adaptation import Adaptation
from runtime.loop.gait import LeggedProposer
from runtime.loop.propose import Proposer
from runtime.loop.record import Record, Stages
from runtime.models.bundle import Bundle
from runtime.models.policy import Policy
from runtime.models.taught import Sight, Taught, is_taught
from runtime.profile import Profile
from runtime.safety.balance import LeggedProtection
from runtime.safety.limits import Limits
from runtime.safety.protection import Protection

LONGEST_STEP = 4  # periods; after a stall, filters and slew limits do not leap


class Tick(Composite):
    """Making one checks that the parts fit, and compiles every kernel that `step` can reach."""

    PARTS = ("estimator", "affect", "proposer", "adaptation", "protection")

    def __init__(
        self,
        profile: Profile,
        bundle: Bundle,
        layout: Layout,
        method: Method,
        seed: int,
        policy: Policy | None = None,
    ) -> None:
        self.estimator = estimator_for(profile, bundle, layout, method.armed)
        estimated = self.estimator.layout
        self.adaptation = Adaptation(profile, bundle, estimated, method, seed)
        self.proposer = (LeggedProposer if profile.legs else Proposer)(profile, bundle, estimated, policy)
        self.policy = self.proposer.policy
        self.taught = Taught(bundle, profile) if is_taught(bundle) and method.reflex else None
        learned = profile.affect.safety == "learned" and method.safety_distance
        self.affect = Affect(
            profile.hazards,
            estimated,
            profile.sensors,
            method,
            bundle.discriminator_threshold or 1.0,
            DistanceModel(bundle, profile) if learned else None,
            body.radius_m if (body := profile.chassis or profile.legs) else USUAL_RADIUS_M,
        )
        by_camera = bool(self.policy.frame_history or self.taught)
        protection = LeggedProtection if profile.legs else Protection
        self.protection = protection(profile, estimated, method, self.affect.hazards, by_camera, seed)
        self.limits = Limits(profile)
        self.number, self._time_s, self._previous = 0, math.nan, Previous(stop_action(profile.actuators))
        self._period_s, self._first = profile.period_s, layout.slices.get("task.first")
        self._rehearse(layout)

    def step(self, readings: Readings, now_s: float, perceived: F32 | None = None) -> Record:
        """A logged `Record.perceived` may stand in for the frame and the graphs that see it."""
        moment, previous = self._begin(readings, now_s), self._previous
        sight, logged = self._look(readings, perceived) if self.taught else (None, perceived)
        vetoed = sight is not None and sight.veto

        estimate = self.estimator.estimate(moment, readings, previous)
        feeling = self.affect.feel(moment, estimate, previous, sight)
        proposal = self.proposer.propose(moment, estimate, previous, logged)
        adapted = self.adaptation.adapt(moment, estimate, feeling, proposal, previous)
        protected = self.protection.protect(
            moment, estimate, feeling, proposal, adapted.action, previous, vetoed
        )
        command = self.limits.limit(moment, protected, previous)

        return self._finish(
            readings, Stages(moment, estimate, feeling, proposal, adapted, protected, command)
        )

    @property
    def weight_version(self) -> int:
        return self.adaptation.weight_version

    def set_weights(self, weights: Weights) -> None:
        """Only between ticks."""
        self.adaptation.set_weights(weights)

    def freeze(self) -> Frozen:
        command, *before = self._previous
        counters = np.array([self.number, self.weight_version, self._time_s, *before], np.float64)
        return {**super().freeze(), "counters": counters, "command": command}

    def thaw(self, frozen: Frozen) -> None:
        super().thaw(frozen)
        number, version, self._time_s, override, faults, error, stalled, pace = frozen["counters"].tolist()
        self.number, self.adaptation.weight_version = int(number), int(version)
        self._previous = Previous(
            frozen["command"], Override(int(override)), int(faults), error, bool(stalled), pace
        )

    def _begin(self, readings: Readings, now_s: float) -> Moment:
        if self._first and readings.values.item(self._first.start) > 0:
            self._begin_episode()
        dt_s = now_s - self._time_s
        return Moment(
            self.number, now_s, min(dt_s, LONGEST_STEP * self._period_s) if dt_s > 0 else self._period_s
        )

    def _begin_episode(self) -> None:
        for part in (self.policy, self.affect, self.adaptation, self.protection.reflex):
            if part:
                part.reset()
        self._previous = self._previous._replace(discriminator_error=math.nan)

    def _look(self, readings: Readings, logged: F32 | None) -> tuple[Sight, F32 | None]:
        """The taught model's sight, and the policy's own part of what was logged."""
        assert self.taught
        size = len(self.policy.perceived)
        sight = self.taught.look(readings, self._previous.command, None if logged is None else logged[size:])
        return sight, None if logged is None else logged[:size]

    def _finish(self, readings: Readings, stages: Stages) -> Record:
        moment, estimate, feeling, proposal, adapted, protected, (command, override) = stages
        self.number, self._time_s, faults = moment.tick + 1, moment.now_s, protected.faults
        self._previous = Previous(
            command, override, faults, adapted.discriminator_error, protected.stalled, protected.pace
        )
        perceived = (
            np.concatenate([proposal.perceived, self.taught.out]) if self.taught else proposal.perceived
        )
        experience, reward = self.adaptation.experience(estimate, feeling, proposal, adapted, command, faults)
        return Record(
            moment.tick,
            moment.now_s,
            self.adaptation.weight_version,
            readings,
            perceived,
            np.array(stages.signals(reward), np.float64),
            np.array((proposal.original, protected.learned, command)),
            faults,
            experience,
            proposal.done,
            feeling.cause,
            stages,
        )

    def _rehearse(self, layout: Layout) -> None:
        """Take a step on readings of no meaning, and undo it. Each stage compiles what that misses."""
        frozen = self.freeze()
        self.step(Readings(np.zeros(layout.size), np.zeros(len(layout.index))), 0.0)
        self.thaw(frozen)
