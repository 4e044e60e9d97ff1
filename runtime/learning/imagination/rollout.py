"""Runs of the body model, and their gradients through time.

A frame is [state | action sent | action proposed] for each run, all standardised. Before a run, each frame
holds what is to be added to it: nothing, or what the models missed when the robot really was there.
"""

from typing import NamedTuple

import numpy as np

from runtime.core.arrays import F32, I64
from runtime.core.jit import entry, inner
from runtime.learning.imagination.space import FURTHEST, Space
from runtime.learning.networks.simd import Lanes, aligned, clip, copy, lanewise
from runtime.learning.networks.smooth import RUNS, Slots, SmoothNetwork, backward_slot, forward_slot

HORIZON = 24  # steps in an imagined run
_LOW, _HIGH, _CAP = range(3)


def along(rows: F32, starts: I64, steps: int) -> F32:
    """[step, column, run], from a ring of rows."""
    return rows[(starts + np.arange(steps)[:, None]) % len(rows)].transpose(0, 2, 1)


class Frames(NamedTuple):
    values: F32  # [step, row, run]
    slopes: F32  # the loss's derivative by each of those
    # For each term of the next state, its row and its source: a row, or from `carried` on the body's output.
    links: I64
    gains: F32
    carried: int
    size: int  # of the state


class Steering(NamedTuple):
    bounds: F32  # [low, high or the residual's cap, actuator, run]
    trim: F32  # added to the state that the policy sees
    trim_slopes: F32


@lanewise
def _add(target: Lanes, source: Lanes, gain: Lanes) -> None:
    target.set(target + gain * source)


@lanewise
def _add_within(target: Lanes, source: Lanes, low: Lanes, high: Lanes) -> None:
    target.set(clip(target + source, low, high))


@lanewise
def _correct(sent: Lanes, proposed: Lanes, output: Lanes, low: Lanes, high: Lanes, cap: Lanes) -> None:
    sent.set(clip(sent + proposed + cap * output / (1 + output * output).call("sqrt"), low, high))


@lanewise
def _stop_at_bounds(slope: Lanes, action: Lanes, low: Lanes, high: Lanes) -> None:
    slope.set(action.where(">", low, action.where("<", high, slope, 0), 0))


@lanewise
def _residual_slope(slope: Lanes, output: Lanes, above: Lanes, cap: Lanes) -> None:
    grown = 1 + output * output
    slope.set(slope + above * cap / (grown * grown.call("sqrt")))


@inner
def _advance(frames: Frames, body: Slots, step: int) -> None:
    now, after, known = (
        frames.values[step],
        frames.values[step + 1],
        (frames.values.shape[1] + frames.size) // 2,
    )
    copy(body.units[step][:known], now)
    forward_slot(body, step)
    change = body.units[step][body.outputs_at :]
    for term in range(len(frames.links)):
        source = now if term < frames.carried else change
        _add(after[frames.links[term, 0]], source[frames.links[term, 1]], frames.gains[term])
    _add_within(after[: frames.size], 0.0, -FURTHEST, FURTHEST)


@inner
def _advance_back(frames: Frames, body: Slots, step: int, learns: bool) -> None:
    now, after, known = (
        frames.slopes[step],
        frames.slopes[step + 1],
        (frames.values.shape[1] + frames.size) // 2,
    )
    change = body.slopes[step][body.outputs_at :]
    copy(change, 0.0)
    for term in range(len(frames.links)):
        source = now if term < frames.carried else change
        _add(source[frames.links[term, 1]], after[frames.links[term, 0]], frames.gains[term])
    backward_slot(body, step, learns)
    _add(now[:known], body.slopes[step], 1.0)


@entry
def _follow(frames: Frames, body: Slots, steps: int) -> None:
    for step in range(steps):
        _advance(frames, body, step)


@entry
def _follow_back(frames: Frames, body: Slots, steps: int, learns: bool) -> None:
    for step in range(steps - 1, -1, -1):
        _advance_back(frames, body, step, learns)


@entry
def _steer(
    frames: Frames, steering: Steering, policy: Slots, residual: Slots, body: Slots, steps: int
) -> None:
    size, shown, count, bounds = frames.size, len(steering.trim), steering.bounds.shape[1], steering.bounds
    for step in range(steps):
        now, seen, given = frames.values[step], policy.units[step], residual.units[step]
        sent, proposed = now[size : size + count], now[size + count :]
        copy(seen[:shown], now)
        _add(seen[:shown], steering.trim, 1.0)
        forward_slot(policy, step)
        _add_within(proposed, seen[policy.outputs_at :], bounds[_LOW], bounds[_HIGH])
        copy(given[:shown], now)
        copy(given[shown : shown + count], proposed)
        forward_slot(residual, step)
        _correct(sent, proposed, given[residual.outputs_at :], bounds[_LOW], bounds[_HIGH], bounds[_CAP])
        _advance(frames, body, step)


@entry
def _steer_back(
    frames: Frames, steering: Steering, policy: Slots, residual: Slots, body: Slots, steps: int
) -> None:
    size, shown, count, bounds = frames.size, len(steering.trim), steering.bounds.shape[1], steering.bounds
    copy(steering.trim_slopes, 0.0)
    for step in range(steps - 1, -1, -1):
        _advance_back(frames, body, step, False)
        values, now = frames.values[step], frames.slopes[step]
        sent, proposed, given = now[size : size + count], now[size + count :], residual.slopes[step]
        _stop_at_bounds(sent, values[size:], bounds[_LOW], bounds[_HIGH])
        outputs = residual.units[step][residual.outputs_at :]
        _residual_slope(given[residual.outputs_at :][:count], outputs, sent, bounds[_CAP])
        backward_slot(residual, step, True)
        _add(now[:shown], given, 1.0)
        _add(proposed, given[shown:], 1.0)
        _add(proposed, sent, 1.0)
        _stop_at_bounds(proposed, values[size + count :], bounds[_LOW], bounds[_HIGH])
        copy(policy.slopes[step][policy.outputs_at :][:count], proposed)
        backward_slot(policy, step, False)
        _add(now[:shown], policy.slopes[step], 1.0)
        _add(steering.trim_slopes, policy.slopes[step], 1.0)


class Rollout:
    """Fill `values` and run forward. Then fill `slopes` with the loss's, and run back."""

    def __init__(self, space: Space, body: SmoothNetwork, steps: int) -> None:
        self.body, self.steps = body, steps
        self.values, self.slopes = (aligned(steps + 1, space.frame_size, RUNS) for _ in range(2))
        links = np.concatenate([space.links, np.stack([space.sensed, np.arange(len(space.sensed))], axis=1)])
        gains = np.concatenate([space.gains, space.change_scale]).astype(np.float32)
        self._frames = Frames(self.values, self.slopes, links, gains, len(space.links), space.size)

    def follow(self) -> None:
        """With the actions that the frames hold."""
        _follow(self._frames, self.body.slots, self.steps)

    def follow_back(self) -> None:
        """To the body model's weights."""
        _follow_back(self._frames, self.body.slots, self.steps, True)


class SteeredRollout(Rollout):
    """The policy and the correction choose the actions."""

    def __init__(
        self,
        space: Space,
        body: SmoothNetwork,
        policy: SmoothNetwork,
        residual: SmoothNetwork,
        caps: F32,
        steps: int,
    ) -> None:
        super().__init__(space, body, steps)
        self.policy, self.residual = policy, residual
        bounds = aligned(3, space.actions, RUNS)
        bounds[:] = np.stack([*space.action_bounds, caps])[..., None]
        self._steering = Steering(bounds, aligned(space.shown, RUNS), aligned(space.shown, RUNS))

    def steer(self, trim: F32) -> None:
        self._steering.trim[:] = trim[:, None]
        _steer(
            self._frames, self._steering, self.policy.slots, self.residual.slots, self.body.slots, self.steps
        )

    def steer_back(self) -> F32:
        """To the residual's weights, adding to its `output_slopes`. Gives the trim's gradient."""
        nets = self.policy.slots, self.residual.slots, self.body.slots
        _steer_back(self._frames, self._steering, *nets, self.steps)
        gradient: F32 = self._steering.trim_slopes.sum(axis=1)
        return gradient
