"""Fits what a life imagines with: models of the healthy body, the policy, the reward and the value."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from runtime.core.arrays import F32, I64, Array
from runtime.learning.imagination.healthy import Healthy, Scorer, command_terms, named
from runtime.learning.imagination.refitting import FITTED_STEPS, BodyTrainer
from runtime.learning.imagination.rollout import HORIZON
from runtime.learning.imagination.space import Space
from runtime.learning.imagination.watch import calibrate
from runtime.learning.networks.smooth import RUNS, Matrices, SmoothNetwork, as_slots, fresh_matrices
from runtime.learning.prior import Prior
from runtime.learning.trial import BLOCK_S
from runtime.models.bundle import Bundle
from runtime.models.roles import Role, Roles

Ask = Callable[[Array], Array]  # the policy's normalised actions, for rows of raw features

BODY_UNITS, POLICY_UNITS, SMALL_UNITS = (128, 128), (128, 128), (32, 32)
SLOTS = 4  # in a batch
RATE = 3e-3
WIDER = 2.0
SPARSITY = 0.3
STRAYING = 2.5  # standard deviations
FOLLOWING = 2.5  # At this weight, a fault costs about what it does in a standardised reward.
DISCOUNT, FALL = 0.95, 20.0
MOST_FEATURES = 1000
LEAST_COPIED = 0.8  # of the variance of the policy's actions
SETTLING_S, LEAST_EPISODES = 0.6, 5  # With fewer healthy episodes, the first moments of one are not judged.


def spread_of(values: Array) -> F32:
    """Each column's standard deviation, or 1 for a constant one."""
    spread = values.std(axis=0)
    return np.where(spread > 1e-6, spread, 1).astype(np.float32)


def _was_pushed(prior: Prior) -> bool:
    return bool(np.mean(np.abs(prior.sent - prior.original).max(axis=1) > 1e-3) > 0.2)


def _widened(spread: F32, roles: Roles) -> F32:
    """An undisturbed gait is so narrow that any fault would lie far outside it, in standard deviations."""
    wide, actions = spread.copy(), np.arange(len(roles.kinds), len(spread))
    wide[roles.sensed] *= WIDER
    for group in (roles.joints[roles.joints >= 0], actions, roles.having(Role.LAST_ACTION)):
        wide[group] = np.maximum(spread[group], spread[group].max(initial=0) / WIDER)
    wide[roles.gravity] = np.maximum(wide[roles.gravity], 0.06 / np.abs(roles.gravity_gain))
    return wide


def _ridge(x: Array, y: Array) -> Array:
    x = x.astype(float)
    return np.linalg.solve(x.T @ x + 1e-3 * len(x) * np.eye(x.shape[1]), x.T @ y)


def _regress(
    x: F32, y: F32, hidden: Sequence[int], steps: int, rng: np.random.Generator, sparsity: float = 0.0
) -> SmoothNetwork:
    """With `sparsity`, inputs that add little are dropped, so that a fault in one cannot mislead it."""
    network = SmoothNetwork(fresh_matrices([x.shape[1], *hidden, y.shape[1]], rng), SLOTS)
    first, *_, skip = network.matrices
    first[~x.any(axis=0)] = 0
    for step in range(steps):
        rows, rate = rng.integers(len(x), size=SLOTS * RUNS), RATE * (1 - step / steps)
        network.backward(np.clip(network.forward(as_slots(x[rows])) - as_slots(y[rows]), -1, 1), learns=True)
        network.adam(rate, 0.01)
        if sparsity:
            size = np.sqrt((first[1:] ** 2).sum(axis=1, keepdims=True)) + 1e-9
            first[1:] *= np.maximum(0, 1 - sparsity * rate / size)
            skip[1:] = 0
    return network


def _fit_body(space: Space, frames: F32, prior: Prior, steps: int, rng: np.random.Generator) -> Matrices:
    at = prior.steps
    matrices = fresh_matrices([space.sent.stop, *BODY_UNITS, len(space.sensed)], rng)
    causes = frames[at, : space.sent.stop]
    causes[:, space.unfelt] = matrices[0][space.unfelt] = 0
    matrices[-1] = _ridge(causes, space.changes(frames[at], frames[at + 1]))
    # With no pushes, only the sensors' noise shows what an action does, and longer runs tell the two apart.
    length, decay, parts = (FITTED_STEPS, 0.0, 2) if _was_pushed(prior) else (2 * FITTED_STEPS, 0.2, 1)
    trainer = BodyTrainer(space, matrices, length, decay)
    starts = np.flatnonzero(prior.episode[length:] == prior.episode[:-length])
    steps = min(steps, len(at) // 3 if parts > 1 else len(at))
    for step in range(steps):
        trainer.step(frames, rng.choice(starts, (parts, RUNS)), RATE * (1 - step / steps))
    return trainer.network.matrices


def _fit_policy(
    space: Space, frames: F32, ask: Ask | None, steps: int, rng: np.random.Generator
) -> SmoothNetwork:
    shown, actions = frames[:, : space.shown], frames[:, space.proposed]
    if ask:  # It is also asked about states that only a damaged body, or a trim, would show it.
        strange = shown[rng.integers(len(shown), size=min(120_000, 8_000_000 // space.shown))]
        moved, offsets = np.r_[space.sensed, space.command], np.zeros_like(strange)
        shape = len(strange), len(moved)
        sizes = rng.uniform(0, 0.5, (shape[0], 1)) + 2.5 * (rng.random(shape) < 1.5 / shape[1])
        offsets[:, moved] = sizes * rng.normal(size=shape)
        offsets[:, space.command] += rng.normal(0, 1, (len(strange), len(space.command)))
        strange += offsets[:, space.newest]
        answers = space.standard_action(ask(strange[:, 1:] * space.spread + space.mean))
        shown, actions = np.vstack([shown, strange]), np.vstack([actions, answers])
    return _regress(shown, actions, POLICY_UNITS, steps, rng)


def _following(space: Space, states: F32) -> F32:
    """In place of a reward: how closely the body does what is commanded."""
    roles, score = space.roles, np.zeros(len(states), np.float32)
    raw = states[:, 1 : space.shown] * space.spread + space.mean
    for command, answer, gain, bias in zip(
        roles.command, roles.answers, roles.answer_gains, roles.answer_biases, strict=True
    ):
        if answer >= 0:
            score -= np.sqrt(
                1 + ((raw[:, answer] - raw[:, command] * gain - bias) / space.spread[answer]) ** 2
            )
    return score


def _returns(rewards: F32, prior: Prior, at: I64) -> F32:
    each, returns, ahead = np.zeros(len(prior)), np.zeros(len(prior), np.float32), 0.0
    each[at] = rewards
    for row in range(len(prior) - 1, -1, -1):
        ahead = -FALL * prior.terminal[row] if prior.last[row] else each[row] + DISCOUNT * ahead
        returns[row] = ahead
    return returns


def frames_of(space: Space, prior: Prior) -> F32:
    return space.frames(prior.features, prior.sent, prior.original, np.roll(prior.last, 1))


def _own_rows(space: Space, frames: F32, at: I64) -> I64:
    """For each actuator, the rows of the one, of its joint's position and speed, and of its actions."""
    positions, speeds = 1 + space.roles.joints, np.zeros(space.actions, int)
    during = (frames[at] + frames[at + 1])[:, space.sensed]
    during /= spread_of(during)
    for actuator in np.flatnonzero(positions):
        moved = frames[at + 1, positions[actuator]] - frames[at, positions[actuator]]
        likeness = np.abs(moved @ during) / (len(at) * spread_of(moved))
        likeness[space.sensed == positions[actuator]] = 0
        speeds[actuator] = space.sensed[likeness.argmax()] * (likeness.max() > 0.5)
    return np.vstack(
        [0 * speeds, positions, speeds, np.arange(space.shown, space.sent.stop).reshape(-1, space.actions)]
    )


def _calibrate(healthy: Healthy, held_out: Prior, rate_hz: float) -> dict[str, Array]:
    """What is usual for the healthy body: the model's errors, the outcome for each command, and tilt."""
    space, scorer, frames = healthy.space, Scorer(healthy, SLOTS), frames_of(healthy.space, held_out)
    rows, at = np.arange(len(held_out)), held_out.steps
    age = rows - np.maximum.accumulate(rows * np.roll(held_out.last, 1))
    long = np.mean(age[at] >= SETTLING_S * rate_hz) > 0.5
    settling = int(SETTLING_S * rate_hz) * (long and held_out.terminal.sum() < LEAST_EPISODES)
    at = at[age[at] >= settling]
    terms, outcomes = command_terms(space, frames[at]), scorer.outcomes(frames[at], frames[at + 1])
    expected, block = _ridge(terms, outcomes), min(len(at), max(1, round(BLOCK_S * rate_hz)))
    blocks = (outcomes - terms @ expected)[: len(at) // block * block].reshape(-1, block).mean(axis=1)
    tilts = np.linalg.norm(frames[:, healthy.gravity] * healthy.lean_gain, axis=1)
    return {
        **calibrate(scorer.errors(frames[at], frames[at + 1]), rate_hz, bool(healthy.number("pushed"))),
        "settling_rows": np.array(settling),
        "expected": expected,
        "block_spread": blocks.std(),
        "usual_tilt": np.maximum(np.quantile(tilts, 0.99), 0.02),
    }


def _fit_models(
    space: Space, frames: F32, prior: Prior, steps: int, rng: np.random.Generator
) -> dict[str, Array]:
    at = prior.steps
    arrivals = space.arrivals(frames[at], frames[at + 1])
    rewards = prior.reward[at] if np.ptp(prior.reward[at]) else _following(space, arrivals)
    rewarded, rewards = np.ptp(rewards) > 0, (rewards - rewards.mean()) / spread_of(rewards)
    states, scores = frames[:, : space.size].copy(), rewards
    if rewarded and not np.ptp(prior.reward[at]) and not _was_pushed(prior):
        # Healthy logs never stray as far as a damaged body will, but following is known everywhere.
        sizes = rng.uniform(0, STRAYING, (len(at), 1))
        arrivals[:, space.sensed] += sizes * rng.normal(size=(len(at), len(space.sensed)))
        scores = FOLLOWING * _following(space, arrivals)
        scores -= scores.mean()
    arrivals[:, space.chosen] = states[:, space.chosen] = 0
    reward = _regress(arrivals, scores[:, None], SMALL_UNITS, steps, rng, SPARSITY)
    returns = _returns(rewards, prior, at) * (1 - DISCOUNT)
    value = _regress(states, returns[:, None], SMALL_UNITS, steps // 2, rng, SPARSITY)
    return {
        **named("body", _fit_body(space, frames, prior, 3 * steps, rng)),
        **named("reward", reward.matrices),
        **named("value", value.matrices),
        "own_rows": _own_rows(space, frames, at),
        "rewarded": np.array(rewarded),
        "pushed": np.array(_was_pushed(prior)),
    }


def fit_imagination(
    bundle: Bundle, prior: Prior, held_out: Prior, ask: Ask | None, seed: int, rate_hz: float, steps: int
) -> tuple[dict[str, Array], dict[str, Any]]:
    """From unscaled features. Gives the arrays, or none, and facts that say why not."""
    roles, at, rng = bundle.roles, prior.steps, np.random.default_rng(seed)
    for refused, why in (
        (bundle.discrete, "its actions are discrete"),
        (bundle.contract.thumbnails, "it looks through a camera"),
        (roles is None or not len(roles.sensed), "none of its inputs is known to be sensed"),
        (bundle.feature_size > MOST_FEATURES, f"it has over {MOST_FEATURES} inputs"),
        (np.bincount(prior.episode).max() <= HORIZON, f"no episode lasts over {HORIZON} steps"),
    ):
        if refused:
            return {}, {"not_imagined": why}
    assert roles
    columns = np.hstack([prior.features, prior.sent])
    mean, spread = columns.mean(axis=0), spread_of(columns)
    if not _was_pushed(prior):
        spread = _widened(spread, roles)
    change_scale = spread_of((columns[at + 1] - columns[at])[:, roles.sensed] / spread[roles.sensed])
    space = Space(roles, mean, spread, change_scale)
    frames, quiet = frames_of(space, prior), frames_of(space, held_out)
    policy = _fit_policy(space, frames, ask, 4 * steps, rng)
    copied = 1 - float(np.mean((policy.predict(quiet[:, : space.shown]) - quiet[:, space.proposed]) ** 2))
    if copied < LEAST_COPIED:
        return {}, {"not_imagined": f"a copy explains only {copied:.0%} of its actions"}
    arrays = {
        "mean": mean,
        "spread": spread,
        "change_scale": change_scale,
        **named("policy", policy.matrices),
    }
    arrays |= _fit_models(space, frames, prior, steps, rng)
    arrays |= _calibrate(Healthy(roles, arrays), held_out, rate_hz)
    return arrays, {"not_imagined": None, "policy_copied": round(copied, 3)}
