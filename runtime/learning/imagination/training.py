"""One step of training the correction, and the versions of it that can be gone back to."""

from typing import NamedTuple

import numpy as np

from runtime.core.arrays import F32, I64, Frozen
from runtime.learning.imagination.correction import flattened, residual_sizes
from runtime.learning.imagination.healthy import Healthy
from runtime.learning.imagination.regime import regime_of
from runtime.learning.imagination.rollout import HORIZON, SteeredRollout, along
from runtime.learning.networks.dense import GRADIENT, MEAN, WEIGHTS, adam
from runtime.learning.networks.simd import aligned, whole_lines
from runtime.learning.networks.smooth import RUNS, SmoothNetwork, fresh_matrices

TRIM_RATE = 20.0  # against the residual's
TRIM_ANCHOR = 0.025
LEAST_TILT = 0.12  # radians that cost nothing, as under a load
JITTER = 0.3  # on each imagined run's actions, so that the correction leaves a margin
SMOOTHING = 0.3  # The correction in use follows the trained one by this share a step.
INTEGRAL_S, LARGEST_TRIM = 2.5, 2.5  # With no pushes, the trim follows the measured errors.

_IN_USE, _EARLIER, _COMMITTED = range(3)


class Stance(NamedTuple):
    """How boldly to learn: a learning rate, and factors on three of the losses."""

    rate: float
    anchor: float = 1.0
    match: float = 1.0
    tilt: float = 1.0


class CorrectionTrainer:
    """Trains the correction on runs that are imagined along real ones.

    What the models missed on the real run is added at each step. So with no change the run is the real
    one, and the models are trusted only for what a change would do.
    """

    def __init__(self, healthy: Healthy, body: SmoothNetwork, caps: F32, seed: int) -> None:
        self._healthy, self.space = healthy, (space := healthy.space)
        self.residual = SmoothNetwork(
            fresh_matrices(residual_sizes(healthy), np.random.default_rng(seed % 2**64)), HORIZON
        )
        self._policy, self._reward, self._value, self._healthy_body = (
            healthy.network(name, HORIZON) for name in ("policy", "reward", "value", "body")
        )
        self.rollout = SteeredRollout(space, body, self._policy, self.residual, caps, HORIZON)
        self._pushed, self._regime, self._caps = healthy.number("pushed"), regime_of(healthy), caps
        self._trim = aligned(GRADIENT + 1, whole_lines(space.shown))
        # Rows of [trim | residual]: the correction in use, that of a block ago, and the committed one.
        self._versions = np.tile(self._trained(), (3, 1))
        self._first = self._trained()

    def in_use(self, inverse: F32) -> tuple[F32, F32]:
        """The trim, and the residual's matrices end to end. Its skip holds the actuators' `inverse` too."""
        trim, residual = np.split(self._versions[_IN_USE], [self._trim.shape[1]])
        *layers, skip = self.residual.split(residual)
        return trim[self.space.newest], flattened([*layers, skip + inverse / self._caps])

    def commit(self) -> None:
        """The outcome that was measured is owed to the correction as it was before the newest block."""
        self._versions[_COMMITTED] = self._versions[_EARLIER]
        self._versions[_EARLIER] = self._versions[_IN_USE]

    def revert(self) -> None:
        self._versions[:] = self._versions[_COMMITTED]
        self._trim[WEIGHTS], self.residual.weights[:] = np.split(
            self._versions[_IN_USE], [self._trim.shape[1]]
        )
        self._trim[MEAN] = self.residual.store[MEAN] = 0

    def clear(self) -> None:
        self._versions[_COMMITTED] = self._first
        self.revert()

    def freeze(self) -> Frozen:
        return {**self.residual.freeze(), "trim": self._trim.copy(), "versions": self._versions.copy()}

    def thaw(self, frozen: Frozen) -> None:
        self.residual.thaw(frozen)
        self._trim[:], self._versions[:] = frozen["trim"], frozen["versions"]

    def step(self, frames: F32, starts: I64, stance: Stance, inverse: F32, rng: np.random.Generator) -> float:
        """Gives the body model's error, against the healthy model's on the healthy body."""
        space, rollout, trim = self.space, self.rollout, self._trim[WEIGHTS, : self.space.shown]
        regime, residual, inverse = self._regime, self.residual, inverse / self._caps
        missed = self._lay_out(along(frames, starts, HORIZON + 1))
        rollout.values[:, space.sent] = JITTER * rng.standard_normal((space.actions, RUNS), np.float32)
        trained_skip = residual.matrices[-1].copy()
        residual.matrices[-1] += inverse  # The residual learns what the inverse leaves undone.
        rollout.steer(trim[space.newest])
        rollout.slopes[:] = 0
        self._add_reward()
        if regime.match:
            self._add_match(regime.match * stance.match)
        if regime.tilt * stance.tilt and len(self._healthy.gravity):
            self._add_tilt(regime.tilt * stance.tilt)
        own_outputs = residual.outputs - inverse.T @ residual.inputs
        residual.output_slopes[:] = stance.anchor * regime.anchor / space.actions * own_outputs
        gradient = (
            np.bincount(space.newest, rollout.steer_back(), space.shown) / (HORIZON * RUNS)
            + stance.anchor * TRIM_ANCHOR * trim
        )
        residual.matrices[-1][:] = trained_skip
        # Only commands are trimmed. A policy that is misled about its own body may topple.
        self._trim[GRADIENT, space.command] = gradient[space.command] * self._pushed
        self.residual.adam(stance.rate)
        adam(self._trim, self.residual.steps, TRIM_RATE * stance.rate, 0.0)
        self._versions[_IN_USE] += np.float32(SMOOTHING) * (self._trained() - self._versions[_IN_USE])
        return missed

    def integrate(self, frames: F32, span_s: float) -> None:
        """Trim each command by how far the body fell short of it in these frames."""
        space, roles, trim = self.space, self.space.roles, self._trim[WEIGHTS]
        raw, known = frames[:, 1 : space.shown].mean(axis=0) * space.spread + space.mean, roles.answers >= 0
        commands = roles.command[known]
        done = (raw[roles.answers[known]] - roles.answer_biases[known]) / roles.answer_gains[known]
        moved = trim[1 + commands] + (raw[commands] - done) / space.spread[commands] * min(
            0.5, span_s / INTEGRAL_S
        )
        trim[1 + commands] = np.clip(moved, -LARGEST_TRIM, LARGEST_TRIM)

    def _trained(self) -> F32:
        return np.concatenate([self._trim[WEIGHTS], self.residual.weights])

    def _lay_out(self, real: F32) -> float:
        space, values, scale = self.space, self.rollout.values, self.space.change_scale[:, None]
        sensed = real[:, space.sensed]
        missed = (sensed[1:] - sensed[:-1]) / scale - self.rollout.body.forward(real[:-1, : space.sent.stop])
        values[:] = 0
        values[0, : space.size] = real[0, : space.size]
        values[1:, space.sensed] = missed * scale
        values[:-1, space.proposed] = real[:-1, space.proposed] - self._policy.forward(
            real[:-1, : space.shown]
        )
        return float(np.mean(np.abs(missed).mean(axis=(0, 2)) / self._healthy.arrays["error_spread"]))

    def _add_reward(self) -> None:
        states, slopes = (
            self.rollout.values[1:, : self.space.size],
            self.rollout.slopes[1:, : self.space.size],
        )
        self._reward.forward(states)
        slopes += self._reward.backward(np.full((HORIZON, 1, 1), -1.0))
        self._value.forward(states[-1:])
        slopes[-1:] += self._value.backward(np.full((1, 1, 1), -self._regime.value))

    def _add_match(self, weight: float) -> None:
        """The distance of each step from what the healthy body would have made of the policy's action."""
        space, values, slopes, scale = (
            self.space,
            self.rollout.values,
            self.rollout.slopes,
            self.space.change_scale[:, None],
        )
        sensed = values[:, space.sensed]
        meant = np.concatenate([values[:-1, : space.size], values[:-1, space.proposed]], axis=1)
        gap = (sensed[1:] - sensed[:-1]) / scale - self._healthy_body.forward(meant)
        pull = gap * (weight / len(scale) / np.sqrt((gap**2).mean(axis=1, keepdims=True) + 0.01))
        slopes[1:, space.sensed] += pull / scale
        slopes[:-1, space.sensed] -= pull / scale
        back = self._healthy_body.backward(-pull)
        slopes[:-1, : space.size] += back[:, : space.size]
        slopes[:-1, space.proposed] += back[:, space.size :]

    def _add_tilt(self, weight: float) -> None:
        """Leaning further than the healthy body does."""
        rows, gain = self._healthy.gravity, self._healthy.lean_gain[:, None]
        lean = self.rollout.values[1:, rows] * gain
        tilt = np.sqrt((lean**2).sum(axis=1, keepdims=True)) + 1e-6
        excess = np.clip(tilt / max(LEAST_TILT, self._healthy.number("usual_tilt")) - 1, 0, 1)
        self.rollout.slopes[1:, rows] += weight * excess * lean / tilt * gain
