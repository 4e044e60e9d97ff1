"""How a life learns, by what its bundle was fitted on."""

from typing import NamedTuple

from runtime.learning.imagination.healthy import Healthy


class Regime(NamedTuple):
    body_steps: int  # in a round
    body_rate: float
    actuator_rate: float  # against that of the body model's other weights
    pull: float  # on those other weights, back to the healthy model's
    correction_rate: float
    noise: float  # in standard deviations of the actions
    settle_s: float  # of measured gain, after which the noise is gone
    resting: float  # A settled learner leaves out so many rounds for each that it does.
    # The weights of the losses, against the reward in its standard deviations.
    value: float
    match: float
    tilt: float
    anchor: float


# Pushes showed what each action does, so the life has only to find what changed.
PUSHED = Regime(
    body_steps=4, body_rate=3e-4, actuator_rate=130, pull=12,
    correction_rate=1e-3, noise=0.03, settle_s=15, resting=2,
    value=10, match=3, tilt=20, anchor=1.3,
)  # fmt: skip
# Undisturbed steps did not. The life must push the body itself, and the healthy model is no guide.
UNPUSHED = Regime(
    body_steps=8, body_rate=1e-3, actuator_rate=0, pull=0,
    correction_rate=2e-3, noise=0.3, settle_s=40, resting=0,
    value=0, match=0, tilt=0, anchor=2.5,
)  # fmt: skip


def regime_of(healthy: Healthy) -> Regime:
    if healthy.number("pushed"):
        return PUSHED
    return UNPUSHED if healthy.number("rewarded") else UNPUSHED._replace(match=1)  # It has no other aim.
