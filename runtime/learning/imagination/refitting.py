"""One step of fitting the body model, before a life and during it."""

import numpy as np

from runtime.core.arrays import F32, I64, Frozen
from runtime.learning.imagination.healthy import OWN_ACTIONS, OWN_POSITION, Healthy
from runtime.learning.imagination.regime import regime_of
from runtime.learning.imagination.rollout import HORIZON, Rollout, along
from runtime.learning.imagination.space import Space
from runtime.learning.networks.dense import GRADIENT, WEIGHTS, adam
from runtime.learning.networks.simd import aligned, whole_lines
from runtime.learning.networks.smooth import Matrices, SmoothNetwork

FITTED_STEPS = 4
OFFSET_RATE = 2.0  # against that of an actuator's gains
HASTY_STEPS = 150  # The actuators' rate has halved after so many, or their gains would wander.
UNDONE, UNDONE_OFFSET = 0.6, 0.5  # the share of a change that is inverted, and of its offset against that
LEAST_UNDONE = 0.2  # A smaller change in an actuator may be the model's own error.
LEAST_GAIN = 0.5


class BodyTrainer:
    """Fits the body model to runs of a few steps, so that its errors do not grow quickly."""

    def __init__(
        self, space: Space, matrices: Matrices, steps: int = FITTED_STEPS, decay: float = 0.0
    ) -> None:
        self.space, self.network = space, SmoothNetwork(matrices, HORIZON)
        self._rollout = Rollout(space, self.network, steps)
        self._decay = decay
        first, *_, skip = self.network.split(self.network.gradient)
        self._input_gradients = first, skip

    def step(self, frames: F32, starts: I64, rate: float) -> None:
        """`starts` has a row of `RUNS` for each part of the batch."""
        space, rollout, scale = self.space, self._rollout, self.space.change_scale[:, None]
        for part in starts:
            real = along(frames, part, rollout.steps + 1)
            rollout.values[0], rollout.values[1:, : space.size] = real[0], 0
            rollout.values[1:, space.sent] = real[1:, space.sent]
            rollout.follow()
            error = (rollout.values[1:, space.sensed] - real[1:, space.sensed]) / scale
            rollout.slopes[:] = 0
            rollout.slopes[1:, space.sensed] = np.clip(error, -1, 1) / scale  # Huber's loss
            rollout.follow_back()
        for gradient in self._input_gradients:
            gradient[space.unfelt] = 0
        self._descend(rate)

    def _descend(self, rate: float) -> None:
        self.network.adam(rate, self._decay)


class BodyRefitter(BodyTrainer):
    """For a life, whose few rows cannot pin down every weight.

    Many faults only change what each actuator makes of its own action, its past ones, and its joint's
    motion. Those few numbers are learned fast. The other weights move slowly, and are drawn back.
    """

    def __init__(self, healthy: Healthy) -> None:
        super().__init__(healthy.space, healthy.matrices["body"])
        self._own = healthy.arrays["own_rows"]  # [term, actuator]
        self._regime, self.terms = regime_of(healthy), np.zeros(self._own.shape, np.float32)
        self.anchor = self.network.weights.copy()
        self.actuators = aligned(GRADIENT + 1, whole_lines(self._own.size))
        self._effects = [healthy.matrices["body"][at][self.space.sent] for at in (0, -1)]
        self._moved = [
            self.network.split(flat)[at] for at in (0, -1) for flat in (self.network.weights, self.anchor)
        ]

    def freeze(self) -> Frozen:
        own = {"anchor": self.anchor, "actuators": self.actuators, "terms": self.terms}
        return self.network.freeze() | {name: array.copy() for name, array in own.items()}

    def thaw(self, frozen: Frozen) -> None:
        self.network.thaw(frozen)
        self.anchor[:], self.actuators[:] = frozen["anchor"], frozen["actuators"]
        self.terms[:] = frozen["terms"]

    def inverse(self) -> F32:
        """[1 | features | action] @ this is a change of action that undoes most of each actuator's own."""
        terms, shown, each = self.terms, self.space.shown, np.arange(self.space.actions)
        offset, gain = terms[0], terms[OWN_ACTIONS].sum(axis=0)
        sure = 1 - LEAST_UNDONE**2 / np.maximum(LEAST_UNDONE**2, offset**2 + gain**2)
        inverse = np.zeros((shown + len(each), len(each)), np.float32)
        inverse[self._own[OWN_POSITION], each] = terms[OWN_POSITION]
        inverse[0], inverse[shown + each, each] = UNDONE_OFFSET * offset, gain
        inverse *= -UNDONE * sure / np.maximum(LEAST_GAIN, 1 + gain)
        return inverse

    def _descend(self, rate: float) -> None:
        own, store, actuators = self._own, self.actuators, np.arange(self.space.actions)
        (first, skip), (into_first, into_skip) = self._input_gradients, self._effects
        gradient = first @ into_first.T + skip @ into_skip.T
        # Gains act about the batch's mean, or they would be learned in place of an offset.
        known = own > 0
        centre = known * self._rollout.values[:-1].mean(axis=(0, 2))[own]
        by_term = known * gradient[own, actuators] - centre * gradient[0]
        by_term[0] = gradient[0]
        store[GRADIENT, : own.size], store[WEIGHTS] = by_term.ravel(), 0
        self.network.adam(rate)
        haste = self._regime.actuator_rate / (1 + self.network.steps / HASTY_STEPS)
        adam(store, self.network.steps, haste * rate, 0.0)
        moves, step = store[WEIGHTS, : own.size].reshape(own.shape), np.zeros_like(gradient)
        step[own, actuators] = moves
        step[0] = OFFSET_RATE * moves[0] - (centre * moves).sum(axis=0)
        self.terms += np.r_[step[:1], known[1:] * moves[1:]]
        for number, effect in enumerate(self._effects):
            change = step @ effect
            for matrix in self._moved[2 * number : 2 * number + 2]:
                matrix += change
        self.network.weights += np.float32(self._regime.pull * rate) * (self.anchor - self.network.weights)
