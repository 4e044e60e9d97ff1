"""What was fitted to the healthy body before the life: `imagination.npz` in a bundle."""

from collections.abc import Mapping

import numpy as np

from runtime.core.arrays import F32, Array
from runtime.learning.imagination.space import Space
from runtime.learning.networks.smooth import Matrices, SmoothNetwork
from runtime.models.bundle import Bundle
from runtime.models.roles import Roles

# Rows of `own_rows`, in which row 0 of a frame stands for one that is not known.
OWN_POSITION, OWN_SPEED, OWN_ACTIONS = 1, 2, slice(3, None)
NETWORKS = ("body", "policy", "reward", "value")


def named(name: str, matrices: Matrices) -> dict[str, Array]:
    return {f"{name}{number}": np.array(matrix) for number, matrix in enumerate(matrices)}


def command_terms(space: Space, states: F32) -> F32:
    """What the healthy body's reward is regressed on."""
    command = states[:, space.command]
    return np.hstack([states[:, :1], command, command**2])


class Healthy:
    def __init__(
        self, roles: Roles, arrays: Mapping[str, Array], scaling: Mapping[str, Array] | None = None
    ) -> None:
        self.arrays = arrays
        self.space = space = Space(roles, arrays["mean"], arrays["spread"], arrays["change_scale"])
        self.matrices = {
            name: [arrays[key] for number in range(8) if (key := f"{name}{number}") in arrays]
            for name in NETWORKS
        }
        self.gravity = 1 + roles.gravity
        self.lean_gain: F32 = (space.spread[roles.gravity] * roles.gravity_gain).astype(np.float32)
        # The tick's features × gain + bias are what the networks are shown.
        mean, spread = (scaling["mean"], scaling["std"]) if scaling else (0, 1)
        self.feature_gain: F32 = (spread / space.spread).astype(np.float32)
        self.feature_bias: F32 = ((mean - space.mean) / space.spread).astype(np.float32)

    @staticmethod
    def of(bundle: Bundle) -> "Healthy | None":
        arrays = bundle.arrays("imagination")
        return Healthy(bundle.roles, arrays, bundle.arrays("scaling")) if arrays and bundle.roles else None

    @property
    def is_speed_blind(self) -> bool:
        """It balances, and senses less than half of what it is commanded, so a runaway is not foreseen."""
        answers = self.space.roles.answers
        return bool(len(self.gravity) and 2 * np.sum(answers >= 0) < len(answers))

    def network(self, name: str, slots: int) -> SmoothNetwork:
        return SmoothNetwork(self.matrices[name], slots)

    def number(self, name: str) -> float:
        return float(self.arrays[name])


class Scorer:
    """Measures real steps, given as the frames before and after each."""

    def __init__(self, healthy: Healthy, slots: int) -> None:
        self._space, self._rewarded = healthy.space, healthy.number("rewarded")
        self._body, self._reward = (healthy.network(name, slots) for name in ("body", "reward"))

    def errors(self, before: F32, after: F32) -> F32:
        """What the healthy body's model fails to predict."""
        return self._space.changes(before, after) - self._body.predict(before[:, : self._space.sent.stop])

    def outcomes(self, before: F32, after: F32) -> F32:
        """The modelled reward. Where there is none, how nearly the body moved as the policy meant."""
        space = self._space
        if self._rewarded:
            return self._reward.predict(space.arrivals(before, after))[:, 0]
        meant = np.hstack([before[:, : space.size], before[:, space.proposed]])
        outcomes: F32 = -np.sqrt(np.mean(self.errors(meant, after) ** 2, axis=1))
        return outcomes
