"""The shipped discriminator in the tick: does the body do what the policy meant?"""

import math
from typing import NamedTuple

import numpy as np

from runtime.core.arrays import F32, F64, I64, Freezable
from runtime.core.jit import inner, tick_kernel
from runtime.models.bundle import Bundle
from runtime.models.session import BoundGraph
from runtime.profile import Profile

GRAPH = "discriminator.onnx"
LAGS = 3  # An action may take this many ticks to show in the motion.
SMOOTH_S = 0.5  # The threshold applies to the error after a filter of this time constant.


class BehaviourParts(NamedTuple):
    history: F64
    before: F64
    lags: F64
    motion: I64
    transition: F32  # the graph's input, or empty where the bundle has no discriminator


@inner
def lagged(history: F64, lags: F64, actuator: int) -> float:
    """The action as the body feels it. Row 0 of `history` is the newest."""
    felt = 0.0
    for age in range(len(lags)):
        felt += lags[age] * history[age, actuator]
    return felt


@inner
def remember(history: F64, action: F64) -> None:
    for actuator in range(len(action)):
        for age in range(len(history) - 1, 0, -1):
            history[age, actuator] = history[age - 1, actuator]
        history[0, actuator] = action[actuator]


@tick_kernel
def _advance(
    history: F64, before: F64, lags: F64, motion: I64, transition: F32, features: F32, action: F64
) -> bool:
    """Fill the transition: motion before, the normalised action, motion now. False if any is missing."""
    size, total = len(motion), 0.0
    for column in range(size):
        transition[column] = before[column]
        before[column] = transition[size + len(action) + column] = features[motion[column]]
        total += transition[column] + before[column]
    for actuator in range(len(action)):
        transition[size + actuator] = lagged(history, lags, actuator)
        total += transition[size + actuator]
    remember(history, action)
    return math.isfinite(total)


class Behaviour(Freezable):
    STATE = ("_history", "_before")
    parts: BehaviourParts

    def __init__(self, bundle: Bundle, profile: Profile) -> None:
        path, fitted = bundle.file(GRAPH), bundle.arrays("discriminator")
        self.threshold = bundle.discriminator_threshold or 1.0
        self.graph = graph = BoundGraph(path) if path and fitted else None
        lags, tensors = np.zeros(0), [np.zeros(0, np.float32)] * 3
        if graph and fitted:
            outputs = (graph.outputs[name][0] for name in ("effective", "error"))
            lags, tensors = np.array(fitted["lags"], float), [graph.inputs["transition"][0], *outputs]
        # `effective` is the action that would have caused a step's change of motion in the prior world.
        transition, self.effective, self._error = tensors
        history, motion = np.zeros((LAGS, len(profile.actuators))), np.array(bundle.motion, np.int64)
        self.parts = BehaviourParts(history, np.full(len(motion), np.nan), lags, motion, transition)

    def score(self, features: F32, action: F64) -> float:
        """1 - D for the step that led to these features, or NaN if there was none. `action` is normalised."""
        if self.graph and _advance(*self.parts, features, action):
            self.graph.run()
            return self._error.item(0)
        return math.nan

    def forget(self) -> None:
        """No step leads to the next tick."""
        self.parts.history[:], self.parts.before[:] = 0, np.nan
