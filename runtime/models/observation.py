"""The kernels on either side of the policy graph, and the table that binds it to a robot's channels."""

import math
from collections.abc import Sequence

import numpy as np

from runtime.core.arrays import F32, F64, I64, Array, struct_of
from runtime.core.jit import inner, tick_kernel
from runtime.core.readings import Layout
from runtime.core.spec import legs
from runtime.errors import InputError
from runtime.models.contract import Contract, picked, spread
from runtime.models.units import conversion
from runtime.profile import Profile

DEFAULT_STALE_S = 1.0
FEATURE_CLIP = 10.0
LARGEST = 1e30  # Anything beyond it overflows float32 in a graph's first layer.

# `memory` holds these, then the command last sent, then the graph's last action.
ONE, TICKS, NEWEST_ROW, FAILED, SENT = range(5)

# One column of the history. It reads `readings.values[source]`, or `memory[source]` if its channel is -1.
COLUMN = struct_of(
    *((name, "i4") for name in ("source", "channel")),
    *((name, "f8") for name in ("stale_s", "gain", "bias", "low", "high", "turn", "phase", "repeats")),
)
ACTION = struct_of(("actuator", "i8"), *((name, "f8") for name in ("scale", "offset", "low", "high")))
FEATURE = struct_of(("source", "i8"), *((name, "f8") for name in ("centre", "gain", "bound")))


def bind_columns(contract: Contract, profile: Profile, layout: Layout, order: Sequence[int]) -> Array:
    table = np.zeros(contract.history_shape[1], COLUMN)
    stale_s = legs.STALE_S if profile.legs else DEFAULT_STALE_S
    hazards = {hazard.channel: name for name, hazard in profile.hazards.items()}
    for field, term, at, starts_as_zeros in contract.terms:
        columns = table[at]
        size = len(columns)
        take = np.array(term.take or range(size))
        gain: F64 | float = 1.0
        bias: F64 | float = 0.0
        columns["channel"] = -1
        if term.channel is not None:
            place = layout.require(term.channel, field)
            width = layout.widths[term.channel]
            if term.channel in hazards:
                raise InputError(
                    f"{field}: '{term.channel}' is the profile's hazard '{hazards[term.channel]}'. "
                    "Hazards act only through pain, so they cannot feed the policy"
                )
            if not term.take and width != size:
                raise InputError(f"{field}: the policy takes {size} values, but '{term.channel}' has {width}")
            columns["source"] = place.start + picked(term.take, width, f"{field}.take")
            columns["channel"] = layout.index[term.channel]
            columns["stale_s"] = term.stale_s or max(stale_s, 3 * profile.period_s)
            gain = conversion(term.channel, term.unit, field)
        elif term.constant:
            columns["source"], gain = ONE, np.take(term.constant, take, mode="wrap")
        elif term.last_action == "policy":
            columns["source"] = SENT + contract.action_size + take
        elif term.last_action == "sent":
            columns["source"] = SENT + np.take(order, take)
            gain, bias = 1 / contract.scale[take], -contract.offset[take] / contract.scale[take]
        elif term.period_s:
            columns["source"], columns["phase"] = TICKS, take * math.pi / 2
            columns["turn"] = math.tau * profile.period_s / term.period_s
        else:
            columns["source"], gain = TICKS, profile.period_s
        scale = spread(term.scale, size, field)
        columns["gain"], columns["bias"] = gain * scale, (bias - spread(term.offset, size, field)) * scale
        columns["low"], columns["high"] = term.clip or (-np.inf, np.inf)
        columns["repeats"] = not starts_as_zeros
    return table


@inner
def _bounded(x: float, low: float, high: float) -> float:
    """NaN stays NaN."""
    return low if x < low else high if x > high else x


@tick_kernel
def observe(
    values: F64,
    times_s: F64,
    now_s: float,
    memory: F64,
    columns: Array,
    history: F64,
    slots: Array,
    observation: F32,
    observed: I64,
    perceived: F32,
) -> bool:
    """Fill the graph's vector inputs. If one is missing or stale, say False and leave them as they are.

    `history` is a ring with one row to spare, so that a half-written row is never one in use.
    """
    rows, previous = len(history), int(memory[NEWEST_ROW])
    newest = (previous + 1) % rows
    for k in range(len(columns)):
        column = columns[k]
        if column.channel < 0:
            x = memory[column.source]
            if column.turn != 0:
                x = math.sin(column.turn * x + column.phase)
        elif now_s - times_s[column.channel] > column.stale_s:
            return False
        else:
            x = values[column.source]
        x = _bounded(x * column.gain + column.bias, column.low, column.high)
        if not abs(x) < LARGEST:
            return False
        history[newest, k] = x
    if previous < 0:
        for row in range(1, rows):
            for k in range(len(columns)):
                history[row, k] = history[0, k] * columns[k].repeats
    memory[NEWEST_ROW] = newest
    for i in range(len(slots)):
        slot = slots[i]
        x = history[newest - slot.age, slot.column]  # A negative row wraps round the ring.
        observation[i] = _bounded((x - slot["mean"]) * slot.gain, slot.low, slot.high)
    for i in range(len(observed)):
        perceived[1 + i] = observation[observed[i]]
    return True


@tick_kernel
def conclude(
    perceived: F32,
    memory: F64,
    action_at: I64,
    actions: Array,
    action: F64,
    scaling: Array,
    features: F32,
    state_at: I64,
    observation: F32,
) -> bool:
    """Turn outputs into the action, the features and the next inputs. False if one is not a number."""
    perceived[0] = 1
    memory[TICKS] += 1
    for x in perceived:
        if not abs(x) < LARGEST:
            if memory[FAILED]:
                # Twice in a row: its own memory may be the cause, and would be for ever.
                memory[NEWEST_ROW] = -1
                memory[len(memory) - len(action_at) :] = 0
                observation[len(observation) - len(state_at) :] = 0
            memory[FAILED], action[:] = 1, math.nan
            return False
    memory[FAILED] = 0
    for j in range(len(action_at)):
        memory[len(memory) - len(action_at) + j] = perceived[action_at[j]]
    for j in range(len(actions)):
        each = actions[j]
        x = perceived[action_at[j]] * each.scale + each.offset
        action[each.actuator] = _bounded(x, each.low, each.high)
    for i in range(len(scaling)):
        feature = scaling[i]
        x = (perceived[feature.source] - feature.centre) * feature.gain
        features[i] = _bounded(x, -feature.bound, feature.bound)
    for i in range(len(state_at)):
        observation[len(observation) - len(state_at) + i] = perceived[state_at[i]]
    return True
