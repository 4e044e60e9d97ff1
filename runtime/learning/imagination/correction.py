"""The learned correction in the tick: a trim on the policy's command, a residual, and a little noise.

The user's policy runs untouched. What the trim would change is worked out on its small copy.
"""

import math
from typing import NamedTuple

import numpy as np

from runtime.core.arrays import F32, F64, I64, Array
from runtime.core.draws import scramble, stream_key, uniform
from runtime.core.jit import inner, tick_kernel
from runtime.core.spec.loop import ActuatorSpec
from runtime.learning.imagination.healthy import Healthy
from runtime.learning.imagination.space import FURTHEST
from runtime.learning.networks.smooth import BEND, Matrices

RESIDUAL_UNITS = 64
LARGEST_RESIDUAL = 1.25  # in standard deviations of the healthy body's actions
_GAIN, _BIAS = range(2)
_MEAN, _SPREAD, _CAP, _MOST_NOISE = range(4)


class Learned(NamedTuple):
    """Views of the flat weights that the learner hands over."""

    noise: F32  # one number, in standard deviations of the actions
    trim: F32
    residual: F32

    @staticmethod
    def of(flat: F32, healthy: Healthy) -> "Learned":
        return Learned(*np.split(flat, [1, 1 + healthy.space.shown]))


def residual_sizes(healthy: Healthy) -> list[int]:
    return [healthy.space.shown + healthy.space.actions, RESIDUAL_UNITS, healthy.space.actions]


def residual_matrices(flat: F32, healthy: Healthy) -> Matrices:
    inputs, hidden, outputs = residual_sizes(healthy)
    first, last, skip = np.split(flat, [inputs * hidden, (inputs + outputs) * hidden])
    return [first.reshape(inputs, hidden), last.reshape(hidden, outputs), skip.reshape(inputs, outputs)]


def learned_size(healthy: Healthy) -> int:
    inputs, hidden, outputs = residual_sizes(healthy)
    return 1 + healthy.space.shown + (inputs + outputs) * hidden + inputs * outputs


def flattened(matrices: Matrices) -> F32:
    return np.concatenate([matrix.ravel() for matrix in matrices])


def residual_caps(healthy: Healthy, actuators: list[ActuatorSpec]) -> F32:
    """In standard deviations of the actions."""
    allowed = np.array([2 * each.max_deviation / (each.max - each.min) for each in actuators])
    return np.minimum(allowed / healthy.space.action_spread, LARGEST_RESIDUAL).astype(np.float32)


@inner
def _add_product(weights: F32, x: F32, out: F32) -> None:
    width, whole = len(out), len(x) - len(x) % 4
    for k in range(0, whole, 4):  # Four rows for each store.
        a, b = weights[k * width :], weights[(k + 1) * width :]
        c, d = weights[(k + 2) * width :], weights[(k + 3) * width :]
        xa, xb, xc, xd = x[k], x[k + 1], x[k + 2], x[k + 3]
        for j in range(width):
            out[j] = out[j] + xa * a[j] + xb * b[j] + xc * c[j] + xd * d[j]
    for k in range(whole, len(x)):
        row, factor = weights[k * width :], x[k]
        for j in range(width):
            out[j] += factor * row[j]


@inner
def _run(weights: F32, sizes: I64, units: F32) -> int:
    """A `SmoothNetwork` for one sample, which `units` begins with. Gives the place of its outputs."""
    first, at, last = 0, 0, len(sizes) - 2
    for layer in range(last + 1):
        depth, width = sizes[layer], sizes[layer + 1]
        x, out = units[first : first + depth], units[first + depth : first + depth + width]
        for j in range(width):
            out[j] = 0
        _add_product(weights[at:], x, out)
        if layer < last:
            for j in range(width):
                t = min(1.0, max(0.0, out[j] * (0.5 / BEND) + 0.5))
                out[j] *= t * t * (3 - 2 * t)
            out[0] = 1
        first, at = first + depth, at + depth * width
    _add_product(weights[at:], units[: sizes[0]], units[first : first + sizes[-1]])
    return first


@tick_kernel
def _correct(
    policy: F32, policy_sizes: I64, residual: F32, sizes: I64, trim: F32, scaling: F32, actuators: F32,
    units: F32, features: F32, noise: float, key: int, tick: int, action: F64,
) -> None:  # fmt: skip
    shown, count = len(trim), len(action)
    trimmed, plain = units[0], units[1]
    plain[0] = trimmed[0] = 1
    for i in range(1, shown):
        plain[i] = min(
            FURTHEST, max(-FURTHEST, features[i - 1] * scaling[_GAIN, i - 1] + scaling[_BIAS, i - 1])
        )
        trimmed[i] = plain[i] + trim[i]
    _run(policy, policy_sizes, trimmed)
    at = _run(policy, policy_sizes, plain)
    for j in range(count):
        action[j] = min(1.0, max(-1.0, action[j] + (trimmed[at + j] - plain[at + j]) * actuators[_SPREAD, j]))
    for j in range(count):
        plain[shown + j] = (action[j] - actuators[_MEAN, j]) / actuators[_SPREAD, j]
    at = _run(residual, sizes, plain)
    for j in range(count):
        move = actuators[_CAP, j] * plain[at + j] / math.sqrt(1 + plain[at + j] ** 2) * actuators[_SPREAD, j]
        size = min(math.sqrt(3) * noise * actuators[_SPREAD, j], actuators[_MOST_NOISE, j])
        move += size * (2 * uniform(scramble(key, tick), j) - 1)
        action[j] = min(1.0, max(-1.0, action[j] + move))


class Correction:
    def __init__(self, healthy: Healthy, flat: F32, actuators: list[ActuatorSpec], seed: int) -> None:
        """It reads its weights from `flat` for as long as it lives."""
        self.healthy, self.learned = healthy, Learned.of(flat, healthy)
        self.caps = residual_caps(healthy, actuators)
        space, copy, sizes = healthy.space, healthy.matrices["policy"], residual_sizes(healthy)
        copy_sizes = [space.shown, *(matrix.shape[1] for matrix in copy[:-1])]
        most_noise = [2 * each.max_exploration / (each.max - each.min) for each in actuators]
        self._fixed: tuple[Array, ...] = (
            *(
                flattened(copy),
                np.array(copy_sizes),
                self.learned.residual,
                np.array(sizes),
                self.learned.trim,
            ),
            np.array([healthy.feature_gain, healthy.feature_bias]),
            np.array([space.action_mean, space.action_spread, self.caps, most_noise], np.float32),
            np.zeros((2, sum(sizes) + sum(copy_sizes)), np.float32),
        )
        self._key = stream_key(seed, 2)
        self.correct(0, np.zeros(space.shown - 1, np.float32), np.zeros(space.actions))  # Compiles it.

    def correct(self, tick: int, features: F32, action: F64) -> None:
        """Change a normalised action in place."""
        _correct(*self._fixed, features, self.learned.noise.item(), self._key, tick, action)  # type: ignore[call-arg, arg-type]
