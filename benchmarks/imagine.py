"""One update of the correction through policy and body model at Go1's sizes, against JAX and torch.compile.

All three take 32 runs of 24 steps through the same networks, and one step of Adam on the same linear loss.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from benchmarks.row import Row
from benchmarks.timing import in_turns, one_core
from runtime.core.arrays import F32
from runtime.errors import import_extra
from runtime.learning.fitting.imagination import BODY_UNITS, POLICY_UNITS
from runtime.learning.imagination.correction import RESIDUAL_UNITS
from runtime.learning.imagination.rollout import HORIZON, SteeredRollout
from runtime.learning.imagination.space import FURTHEST, Space
from runtime.learning.networks.smooth import BEND, RUNS, Matrices, SmoothNetwork, fresh_matrices
from runtime.models.roles import Role, Roles

SENSED, ACTIONS, COMMANDS = 33, 12, 3
TARGET, RATE = 1.4, 1e-6


class Problem:
    def __init__(self) -> None:
        random, features, none = np.random.default_rng(0), SENSED + ACTIONS + COMMANDS, np.zeros(0, int)
        kinds = np.repeat([Role.SENSED, Role.LAST_ACTION, Role.COMMAND], [SENSED, ACTIONS, COMMANDS])
        carry = np.eye(features + ACTIONS + 1, features) * (kinds == Role.COMMAND)
        carry[features:-1, SENSED:-COMMANDS] = np.eye(ACTIONS)
        roles = Roles(kinds, carry, none, none, none, none, none, none, none)
        spread = np.full(features + ACTIONS, 0.3)
        self.space = space = Space(roles, 0 * spread, spread, np.full(SENSED, 0.3))

        def network(*sizes: int) -> Matrices:
            fresh = fresh_matrices(sizes, random)
            return [(each + random.normal(0, 0.02, each.shape)).astype(np.float32) for each in fresh]

        self.body = network(space.sent.stop, *BODY_UNITS, SENSED)
        self.policy = network(space.shown, *POLICY_UNITS, ACTIONS)
        self.residual = network(space.shown + ACTIONS, RESIDUAL_UNITS, ACTIONS)
        self.trim = np.zeros(space.shown, np.float32)
        self.added, self.slopes = random.normal(0, 0.1, (2, HORIZON + 1, space.frame_size, RUNS)).astype(
            np.float32
        )
        self.slopes[0] = self.slopes[:, space.size :] = 0


def ours(problem: Problem) -> Callable[[], F32]:
    body, policy, residual = (
        SmoothNetwork(each, HORIZON) for each in (problem.body, problem.policy, problem.residual)
    )
    rollout = SteeredRollout(problem.space, body, policy, residual, np.ones(ACTIONS, np.float32), HORIZON)

    def update() -> F32:
        rollout.values[:], rollout.slopes[:], residual.output_slopes[:] = problem.added, problem.slopes, 0
        rollout.steer(problem.trim)
        by_trim = rollout.steer_back()
        residual.adam(RATE)
        return by_trim

    return update


def _step(problem: Problem, xp: Any, array: Callable[[Any], Any]) -> Callable[..., Any]:
    """One step of the runs, in either peer's arrays."""
    space, bound = problem.space, float(problem.space.action_bounds[1][0])
    body, policy = ([array(matrix) for matrix in each] for each in (problem.body, problem.policy))
    ones = {size: array(np.arange(size) == 0) for size in (*BODY_UNITS, *POLICY_UNITS, RESIDUAL_UNITS)}

    def network(matrices: Sequence[Any], x: Any) -> Any:
        hidden = x
        for matrix in matrices[:-2]:
            hidden = hidden @ matrix
            t = xp.clip(hidden * (0.5 / BEND) + 0.5, 0, 1)
            hidden = xp.where(ones[matrix.shape[1]], 1.0, hidden * t * t * (3 - 2 * t))
        return hidden @ matrices[-2] + x @ matrices[-1]

    def step(learned: Sequence[Any], state: Any, now: Any, after: Any) -> Any:
        shown = state[:, : space.shown]
        proposed = xp.clip(network(policy, shown + learned[-1]) + now[:, space.proposed], -bound, bound)
        output = network(learned[:-1], xp.hstack([shown, proposed]))
        sent = xp.clip(proposed + output / xp.sqrt(1 + output * output) + now[:, space.sent], -bound, bound)
        sensed = state[:, 1 : 1 + SENSED] + 0.3 * network(body, xp.hstack([state, sent]))
        command, past = state[:, space.shown - COMMANDS : space.shown], state[:, -ACTIONS:]
        carried = xp.hstack([state[:, :1], sensed, sent, command, past, sent])
        return xp.clip(carried + after[:, : space.size], -FURTHEST, FURTHEST)

    return step


def with_jax(problem: Problem) -> Callable[[], F32]:
    jax = import_extra("jax", "bench")
    xp, size = jax.numpy, problem.space.size
    step = _step(problem, xp, xp.asarray)
    data = [xp.asarray(each.transpose(0, 2, 1)) for each in (problem.added, problem.slopes)]

    def loss(learned: Any, added: Any, slopes: Any) -> Any:
        def scanned(state: Any, given: Any) -> Any:
            state = step(learned, state, *given[:2])
            return state, (state * given[2][:, :size]).sum()

        return jax.lax.scan(scanned, added[0, :, :size], (added[:-1], added[1:], slopes[1:]))[1].sum()

    def stepped(learned: Any, means: Any, squares: Any, *given: Any) -> Any:
        gradient, each = jax.grad(loss)(learned, *given), jax.tree.map
        means = each(lambda m, g: 0.9 * m + 0.1 * g, means, gradient)
        squares = each(lambda s, g: 0.999 * s + 0.001 * g * g, squares, gradient)
        learned = each(lambda w, m, s: w - RATE * m / (xp.sqrt(s) + 1e-8), learned, means, squares)
        return learned, means, squares, gradient[-1]

    compiled = jax.jit(stepped)
    state = [[xp.asarray(share * each) for each in (*problem.residual, problem.trim)] for share in (1, 0, 0)]

    def update() -> F32:
        *state[:], by_trim = jax.block_until_ready(compiled(*state, *data))
        return np.asarray(by_trim)

    return update


def with_torch(problem: Problem) -> Callable[[], F32]:
    """A step is compiled, and not the whole run, which would take minutes."""
    torch = import_extra("torch", "bench")
    torch.set_num_threads(1)
    step, size = torch.compile(_step(problem, torch, torch.tensor)), problem.space.size
    added, slopes = (torch.tensor(each.transpose(0, 2, 1).copy()) for each in (problem.added, problem.slopes))
    learned = [torch.tensor(each, requires_grad=True) for each in (*problem.residual, problem.trim)]
    optimiser = torch.optim.Adam(learned, RATE, fused=True)

    def update() -> F32:
        optimiser.zero_grad()
        states = [added[0, :, :size].contiguous().requires_grad_()]
        for at in range(HORIZON):
            states.append(step(learned, states[-1], added[at], added[at + 1]))
        (torch.stack(states) * slopes[:, :, :size]).sum().backward()
        optimiser.step()
        return np.asarray(learned[-1].grad)

    return update


def measure(quick: bool) -> Row:
    """A quick run leaves out torch, which takes long to compile."""
    rounds = 10 if quick else 60
    with one_core():
        problem, peers = (
            Problem(),
            {"JAX, jitted": with_jax, **({} if quick else {"torch.compile": with_torch})},
        )
        updates = [make(problem) for make in (ours, *peers.values())]
        mine, *theirs = (update() for update in updates)
        for gradient in theirs:
            np.testing.assert_allclose(mine, gradient, atol=1e-3 * np.abs(mine).max())
        ours_us, *peers_us = in_turns(updates, rounds)
    times_us = dict(zip(peers, peers_us, strict=True))
    best = min(times_us, key=times_us.__getitem__)
    detail = {"runs": RUNS, "steps": HORIZON, "peers_us": times_us}
    return Row("imagine", ours_us, times_us[best], best, "µs", rounds, TARGET, detail)
