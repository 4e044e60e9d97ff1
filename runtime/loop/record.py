"""What one tick gives back."""

from typing import NamedTuple

from runtime.affect.system import Feeling
from runtime.core.arrays import F32, F64
from runtime.core.readings import Readings
from runtime.core.stages import Moment, Proposal
from runtime.estimation.estimate import Estimate
from runtime.learning.adaptation import Adapted
from runtime.safety.limits import Command
from runtime.safety.protection import Protected

SIGNALS = (
    "damage",
    "damage_trend",  # per second
    "pain",
    "pain_modulator",
    "success",
    "pleasure",
    "pleasure_modulator",
    "discriminator_error",
    "safety_distance",  # 1 far from any sharp change, 0 at one
    "remembered_pain",
    "exploration",  # the share of the profile's cap
    "pull",  # the weight of the discriminator's reward
    "reward",  # from affect and the task; the learner adds the discriminator's share
    "found",
    "phase",
    "override",
)
SIGNAL = {name: index for index, name in enumerate(SIGNALS)}

# Rows of `Record.actions`: the policy's own, that after learning, and that after reflex and limits.
ORIGINAL, ADAPTED, SENT = range(3)


class Stages(NamedTuple):
    """What each stage gave."""

    moment: Moment
    estimate: Estimate
    feeling: Feeling
    proposal: Proposal
    adapted: Adapted
    protected: Protected
    command: Command

    def signals(self, reward: float) -> tuple[float, ...]:
        """In the order of `SIGNALS`."""
        feeling, remembered = self.feeling, self.estimate.route.remembered_pain
        return (
            feeling.damage, feeling.damage_trend, feeling.pain, feeling.pain_modulator,
            feeling.success, feeling.pleasure, feeling.pleasure_modulator, feeling.discriminator_error,
            feeling.safety_distance, remembered, feeling.exploration, feeling.pull,
            reward, self.proposal.found, feeling.phase, float(self.command.override),
        )  # fmt: skip


class Record(NamedTuple):
    tick: int
    time_s: float
    weight_version: int
    readings: Readings
    perceived: F32  # everything the policy graph gave, so that replay can do without the frame
    signals: F64  # by `SIGNAL`
    actions: F64  # one column for each actuator, in its own units
    faults: int  # bits of `runtime.safety.faults.Fault`
    experience: F32  # the learner's row; see `runtime.learning.experience`
    done: bool  # the robot believes that its task is finished
    cause: str = ""  # the hazard that does the most damage
    stages: Stages | None = None  # A log does not keep these; a replay gives them again.

    @property
    def command(self) -> F64:
        command: F64 = self.actions[SENT]
        return command
