"""The kernels of imagination, against numpy in double precision."""

from itertools import pairwise

import numpy as np
import pytest

from runtime.learning.fitting.imagination import _own_rows
from runtime.learning.imagination.healthy import OWN_POSITION, OWN_SPEED
from runtime.learning.imagination.rollout import SteeredRollout
from runtime.learning.imagination.space import Space
from runtime.learning.networks.smooth import BEND, RUNS, SmoothNetwork, as_slots
from runtime.models.roles import Role, Roles

STEPS = 5


def reference(matrices, x):
    hidden = x
    for matrix in matrices[:-2]:
        hidden = hidden @ matrix
        t = np.clip(hidden / (2 * BEND) + 0.5, 0, 1)
        hidden = hidden * t * t * (3 - 2 * t)
        hidden[:, 0] = 1
    return hidden @ matrices[-2] + x @ matrices[-1]


def random_matrices(sizes, random):
    shapes = [*pairwise(sizes), (sizes[0], sizes[-1])]
    return [
        random.normal(0, 0.7 / shape[0] ** 0.5, shape).astype(np.float32).astype(float) for shape in shapes
    ]


def slope_along(loss, matrices, ways):
    ends = [loss([m + step * way for m, way in zip(matrices, ways, strict=True)]) for step in (1e-6, -1e-6)]
    return (ends[0] - ends[1]) / 2e-6


def dot(matrices, ways):
    return sum(np.sum(matrix * way) for matrix, way in zip(matrices, ways, strict=True))


@pytest.mark.parametrize("sizes", [(3, 5, 1), (17, 48, 33, 20), (70, 16, 40)])
def test_a_network_and_its_gradient(sizes):
    random = np.random.default_rng(0)
    matrices, ways = random_matrices(sizes, random), random_matrices(sizes, random)
    network, x = SmoothNetwork(matrices, 2), random.normal(0, 3, (150, sizes[0]))
    np.testing.assert_allclose(network.predict(x), reference(matrices, x), atol=1e-4)
    x, slopes = x[: 2 * RUNS], random.normal(size=(2 * RUNS, sizes[-1]))
    network.forward(as_slots(x))
    network.backward(as_slots(slopes), learns=True)
    expected = slope_along(lambda moved: np.sum(reference(moved, x) * slopes), matrices, ways)
    assert dot(network.split(network.gradient), ways) == pytest.approx(expected, rel=1e-3)


def small_space(random):
    """Two sensed features, a command, and the last of two actions."""
    carry, none = np.zeros((8, 5)), np.zeros(0, int)
    carry[2, 2] = carry[5, 3] = carry[6, 4] = 1
    kinds = np.array([Role.SENSED, Role.SENSED, Role.COMMAND, Role.LAST_ACTION, Role.LAST_ACTION])
    roles = Roles(kinds, carry, *[none] * 6, np.arange(2))
    return Space(roles, random.normal(0, 0.2, 7), random.uniform(0.4, 0.9, 7), np.array([0.3, 0.6]))


def test_what_is_not_sensed_is_carried_forward_exactly():
    random = np.random.default_rng(0)
    space, sent = small_space(random), random.uniform(-1, 1, (9, 2))
    features = np.hstack([np.ones((9, 3)), np.vstack([[0, 0], sent[:-1]])])
    frames = space.frames(features, sent, sent, np.arange(9) == 0)
    np.testing.assert_allclose(
        frames[:-1, : space.sent.stop] @ space.carry, frames[1:, : space.size], atol=1e-5
    )


def test_gradients_through_the_policy_and_the_body():
    random = np.random.default_rng(1)
    space, caps = small_space(random), np.array([0.5, 1.0], np.float32)
    sizes = [(space.sent.stop, 16, 16, 2), (space.shown, 16, 16, 2), (space.shown + 2, 16, 2)]
    body, policy, residual = (random_matrices(each, random) for each in sizes)
    added, slopes = random.normal(0, 0.4, (2, STEPS + 1, space.frame_size, RUNS))
    trim = random.normal(0, 0.1, space.shown)

    def loss(learned):
        state, total = added[0, : space.size].T, 0.0
        for step in range(STEPS):
            shown = state[:, : space.shown]
            proposed = reference(policy, shown + learned[-1]) + added[step, space.proposed].T
            proposed = np.clip(proposed, *space.action_bounds)
            output = reference(learned[:-1], np.hstack([shown, proposed]))
            sent = proposed + caps * output / np.sqrt(1 + output**2) + added[step, space.sent].T
            causes = np.hstack([state, np.clip(sent, *space.action_bounds)])
            state = causes @ space.carry + added[step + 1, : space.size].T
            state[:, space.sensed] += reference(body, causes) * space.change_scale
            total += np.sum(state * slopes[step + 1, : space.size].T)
        return total

    networks = [SmoothNetwork(each, STEPS) for each in (body, policy, residual)]
    rollout = SteeredRollout(space, *networks, caps, STEPS)
    rollout.values[:] = added
    rollout.steer(trim)
    rollout.slopes[1:, : space.size] = slopes[1:, : space.size]
    assert np.sum(rollout.values * rollout.slopes) == pytest.approx(loss([*residual, trim]), rel=1e-4)
    by_trim = rollout.steer_back()
    ways = [*random_matrices(sizes[2], random), random.normal(size=space.shown)]
    gradient = [*networks[2].split(networks[2].gradient), by_trim]
    assert dot(gradient, ways) == pytest.approx(slope_along(loss, [*residual, trim], ways), rel=1e-3)


@pytest.mark.parametrize("spread", [1.0, 5.0])
def test_a_joints_speed_is_found_however_widely_it_was_standardised(spread):
    random = np.random.default_rng(0)
    speeds, none = np.sin(np.arange(500) / 4), np.zeros(0, int)
    features = np.column_stack([np.cumsum(speeds) / 4, random.normal(size=500), speeds])
    roles = Roles(np.full(3, Role.SENSED), np.zeros((5, 3)), *[none] * 6, np.arange(1))
    space = Space(roles, np.zeros(4), np.full(4, spread), np.ones(3))
    frames = space.frames(features, *np.zeros((2, 500, 1)), np.arange(500) == 0)
    assert _own_rows(space, frames, np.arange(499))[[OWN_POSITION, OWN_SPEED], 0].tolist() == [1, 3]
