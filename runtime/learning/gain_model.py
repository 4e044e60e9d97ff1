"""The gain model: effective = gain × sent + bias, with a Kalman filter for each actuator.

All actions here are normalised to [-1, 1].
"""

import math
from typing import NamedTuple

import numpy as np

from runtime.core.arrays import F32, F64, Array, Freezable, Struct, float_struct
from runtime.core.jit import inner, kernel, tick_kernel
from runtime.learning.behaviour import LAGS, SMOOTH_S, lagged, remember
from runtime.models.bundle import Bundle
from runtime.profile import Profile

GAIN_SPREAD, BIAS_SPREAD = 0.3, 0.15  # before any evidence; the filter never grows less sure than this
GAIN_DRIFT, BIAS_DRIFT = 0.02, 0.05  # per √s
LEAST_GAIN, MOST_GAIN = 0.15, 2.5
OUTLIER = 3.0  # Beyond this many standard deviations, an innovation counts for no more.
ROUGHNESS_S = 2.0
ENGAGE_S, RELEASE_S = 0.25, 10.0
STALLED, DRIVEN = 0.06, 0.15
LEAST_SPEED_SHARE = 0.25
# With more actuators than a few, the filters take a delay, a slippery floor or a stumble for weak motors.
FEW_ACTUATORS, ALLOWANCE_OF_MANY = 2, 0.3

FILTER = float_struct(
    *("gain", "bias", "gain_variance", "covariance", "bias_variance"),
    *("innovation", "roughness"),  # the variance of the innovation's steps, which a lasting fault lacks
    "mismatch",  # the smoothed size of what the filter says that the body adds to the command
    "engaged",  # from 0 to 1
    *("noise", "allowance"),  # of the inverse model and of `mismatch`, in the prior world
    *("stop", "max_deviation", "wheel"),
)


class GainParts(NamedTuple):
    filters: Array
    history: F64
    lags: F64


@inner
def _correct(state: Struct, sent: float, effective: float, trust: float, period_s: float) -> None:
    expected = state.gain * sent + state.bias
    if abs(expected) > 1 and effective * np.sign(expected) > 0.9:
        return  # The actuator is at its limit, which says nothing of the line.
    innovation = effective - expected
    step = min((innovation - state.innovation) ** 2 / 2, OUTLIER**2 * max(state.roughness, state.noise**2))
    state.roughness += (step - state.roughness) * min(1.0, trust * period_s / ROUGHNESS_S)
    state.innovation = innovation
    with_gain = state.gain_variance * sent + state.covariance
    with_bias = state.covariance * sent + state.bias_variance
    spread = with_gain * sent + with_bias + max(state.noise**2, state.roughness) / trust
    spread *= max(1.0, abs(innovation) / (OUTLIER * math.sqrt(spread)))
    state.gain = min(max(state.gain + with_gain * innovation / spread, LEAST_GAIN), MOST_GAIN)
    state.bias = min(max(state.bias + with_bias * innovation / spread, -2.0), 2.0)
    state.gain_variance -= with_gain * with_gain / spread
    state.covariance -= with_gain * with_bias / spread
    state.bias_variance -= with_bias * with_bias / spread


@inner
def _stalled(filters: Array, history: F64, lags: F64, effective: F32) -> bool:
    """Whether driven wheels all stand still: a wall does that, and pushing harder is no cure."""
    driven = False
    for actuator in range(len(filters)):
        state = filters[actuator]
        if state.wheel:
            if abs(effective[actuator] - state.stop) > STALLED:
                return False
            driven |= abs(state.gain * lagged(history, lags, actuator) + state.bias - state.stop) > DRIVEN
    return driven


@tick_kernel
def observe(model: GainParts, period_s: float, sent: F64, effective: F32, trust: float) -> None:
    """Call once a tick, with what the last one sent. With no `trust`, it only notes that."""
    filters, history, lags = model
    remember(history, sent)
    if not trust > 0 or _stalled(filters, history, lags, effective):
        return
    for actuator in range(len(filters)):
        state, felt = filters[actuator], lagged(history, lags, actuator)
        if not math.isfinite(felt + effective[actuator] + state.noise):
            continue
        state.gain_variance = min(state.gain_variance + GAIN_DRIFT**2 * period_s, GAIN_SPREAD**2)
        if state.bias_variance < BIAS_SPREAD**2 + GAIN_SPREAD**2:
            state.bias_variance += BIAS_DRIFT**2 * period_s
        _correct(state, felt, effective[actuator], trust, period_s)
        added = abs((state.gain - 1) * felt + state.bias)
        state.mismatch += (added - state.mismatch) * min(1.0, period_s / SMOOTH_S)
        change = 1 / ENGAGE_S if state.mismatch > state.allowance else -1 / RELEASE_S
        state.engaged = min(max(state.engaged + change * period_s, 0.0), 1.0)


@inner
def _line(state: Struct) -> tuple[float, float]:
    return 1 + state.engaged * (state.gain - 1), state.engaged * state.bias


@inner
def _reach(state: Struct, original: float) -> tuple[float, float]:
    low, high = max(original - state.max_deviation, -1.0), min(original + state.max_deviation, 1.0)
    return min(low, original), max(high, original)


@tick_kernel
def nearer(model: GainParts, effective: F32) -> float:
    """How much nearer the last step was to what `compensate` aimed at than to the bare command."""
    filters, history, lags = model
    total = 0.0
    for actuator in range(len(filters)):
        (gain, bias), felt = _line(filters[actuator]), lagged(history, lags, actuator)
        total += abs(effective[actuator] - felt) - abs(effective[actuator] - gain * felt - bias)
    return total / len(filters)


@tick_kernel
def compensate(filters: Array, original: F64, out: F64) -> None:
    # Where one wheel cannot keep up, all of them slow alike, which keeps the path's curvature.
    share = 1.0
    for actuator in range(len(filters)):
        state = filters[actuator]
        wanted = original[actuator] - state.stop
        if state.wheel and state.engaged and abs(wanted) > DRIVEN:
            (gain, bias), (low, high) = _line(state), _reach(state, original[actuator])
            share = min(share, (gain * (high if wanted > 0 else low) + bias - state.stop) / wanted)
    share = max(share, LEAST_SPEED_SHARE)
    for actuator in range(len(filters)):
        state, wanted = filters[actuator], original[actuator]
        (gain, bias), (low, high) = _line(state), _reach(state, wanted)
        if state.wheel and share < 1:
            wanted = state.stop + share * (wanted - state.stop)
        out[actuator] = min(max((wanted - bias) / gain, low), high)


@tick_kernel
def restart(filters: Array, history: F64) -> None:
    history[:] = 0
    for state in filters:
        state.gain, state.gain_variance, state.bias_variance = 1.0, GAIN_SPREAD**2, BIAS_SPREAD**2
        state.bias = state.covariance = state.innovation = state.roughness = 0.0
        state.mismatch = state.engaged = 0.0


@kernel
def mismatches(filters: Array, lags: F64, period_s: float, sent: F64, effective: F32, last: Array) -> F64:
    """The filters' `mismatch` at each step of recorded episodes, each taken as a life of its own."""
    history, result = np.zeros((len(lags), len(filters))), np.zeros(sent.shape)
    restart(filters, history)
    for row in range(len(sent)):
        observe(GainParts(filters, history, lags), period_s, sent[row], effective[row], 1.0)
        for actuator in range(len(filters)):
            result[row, actuator] = filters[actuator].mismatch
        if last[row]:
            restart(filters, history)
    return result


class GainModel(Freezable):
    """`compensate` is exactly the identity until `mismatch` passes what the prior world allows."""

    STATE = ("filters", "_history")

    def __init__(self, profile: Profile, bundle: Bundle) -> None:
        fitted = bundle.arrays("discriminator") or {
            "noise": np.array(np.inf),
            "allowance": np.array(np.inf),
            "lags": np.eye(LAGS)[0],
        }
        wheels = (profile.chassis.left, profile.chassis.right) if profile.chassis else ()
        self.filters = np.zeros(len(profile.actuators), FILTER)
        self.filters["noise"], self.filters["allowance"] = fitted["noise"], fitted["allowance"]
        if len(self.filters) > FEW_ACTUATORS:
            self.filters["allowance"] = np.maximum(self.filters["allowance"], ALLOWANCE_OF_MANY)
        for state, (name, actuator) in zip(self.filters, profile.actuators.items(), strict=True):
            half_range = (actuator.max - actuator.min) / 2
            state["stop"] = (actuator.stop - actuator.min) / half_range - 1
            state["max_deviation"], state["wheel"] = actuator.max_deviation / half_range, name in wheels
        self.gain, self.bias, self._engaged = (self.filters[name] for name in ("gain", "bias", "engaged"))
        self.parts = GainParts(
            self.filters, np.zeros((LAGS, len(self.filters))), np.array(fitted["lags"], float)
        )
        restart(self.filters, self.parts.history)

    @property
    def engaged(self) -> bool:
        return any(self._engaged.tolist())
