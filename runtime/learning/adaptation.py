"""The tick's fourth stage: apply what has been learned, and give the learner its row."""

import math
from typing import NamedTuple

import numpy as np

from runtime.affect.system import Feeling
from runtime.core.actuators import actuator_table, denormalised, normalise, normalised
from runtime.core.arrays import F32, F64, Array, Frozen
from runtime.core.jit import assign, tick_kernel
from runtime.core.job import Weights
from runtime.core.method import Method
from runtime.core.readings import Layout
from runtime.core.stages import Moment, Previous, Proposal
from runtime.core.state import Composite
from runtime.errors import InputError
from runtime.estimation.estimate import Estimate
from runtime.learning.behaviour import Behaviour
from runtime.learning.experience import TAIL, Columns, Flag
from runtime.learning.gain_model import GainModel, compensate, nearer, observe
from runtime.learning.imagination.correction import Correction
from runtime.learning.means import CORRECTION, GAINS_OFF, LEARNED, means_of
from runtime.models.bundle import Bundle
from runtime.profile import Profile

FOUND_REWARD = 1.0
_INVALID, _TERMINAL, _FIRST = map(int, Flag)  # Arithmetic on an enum takes microseconds.


@tick_kernel
def _fill_row(actuators: Array, features: F32, proposed: F64, sent: F64, row: F32, *tail: float) -> None:
    assign(row, features)
    normalise(actuators, proposed, row[len(features) :])
    normalise(actuators, sent, row[len(features) + len(proposed) :])
    assign(row[-TAIL:], tail)


class Adapted(NamedTuple):
    action: F64  # The protect stage bounds its distance from the proposal.
    discriminator_error: float  # of the step that led here; NaN if there was none
    corrected: bool = False  # by what was learned in imagination, or by a baseline's head
    uncompensated: F64 | None = None  # the normalised action before the gain model, if that changed it
    nearer: float = 0.0  # how much nearer to its aim the gain model brought the last step

    @property
    def learned(self) -> bool:
        return self.corrected or self.uncompensated is not None


class Adaptation(Composite):
    PARTS = ("behaviour", "gain_model")

    def __init__(self, profile: Profile, bundle: Bundle, layout: Layout, method: Method, seed: int) -> None:
        if method.learns and bundle.discrete:
            raise InputError(f"{bundle.name} has discrete actions, which cannot adapt; use --mode reflex")
        if method.actor == "adapter" and not any(spec.max_deviation for spec in profile.actuators.values()):
            raise InputError(
                f"{profile.name}: no actuator has a max_deviation above 0, so nothing may adapt; "
                "set one, or use --mode reflex"
            )
        self.behaviour = Behaviour(bundle, profile)
        self.gain_model: GainModel | None = None
        self.correction: Correction | None = None
        self.weights, self.weight_version, self._head = np.zeros(LEARNED, np.float32), 0, None
        self._actuators, self._period_s = actuator_table(profile.actuators), profile.period_s
        task = [layout.slices.get(f"task.{name}") for name in ("reward", "terminal", "first")]
        self._task = task if any(task) else []
        self._row_size = Columns(bundle.feature_size, bundle.action_size).size
        if method.actor == "head":
            from runtime.learning.actor import Actor  # Only a baseline pays for loading SAC.

            self._head = Actor(bundle, seed)
            self.weights = self._head.weights
        elif method.learns:
            means = means_of(profile, bundle, method)
            self.weights = np.zeros(means.weight_count, np.float32)
            if means.healthy:
                actuators = list(profile.actuators.values())
                self.correction = Correction(means.healthy, self.weights[LEARNED:], actuators, seed)
            if means.gains:
                self.gain_model = model = GainModel(profile, bundle)
                compensate(model.filters, *np.zeros((2, bundle.action_size)))  # A sound body never gets here.
                nearer(model.parts, self.behaviour.effective)
        if method.learns:
            denormalised(self._actuators, np.zeros(bundle.action_size))

    @property
    def correcting(self) -> bool:
        return self.correction is not None and self.weights.item(CORRECTION) > 0

    @property
    def compensating(self) -> bool:
        return self.gain_model is not None and not self.weights.item(GAINS_OFF) and self.gain_model.engaged

    def adapt(
        self, moment: Moment, estimate: Estimate, feeling: Feeling, proposal: Proposal, previous: Previous
    ) -> Adapted:
        unit, own, error = np.empty(len(proposal.original)), not proposal.source, math.nan
        if normalise(self._actuators, proposal.original, unit):
            error = self.behaviour.score(proposal.features, unit)
        else:
            self.behaviour.forget()
        if self._head and own:
            return Adapted(
                denormalised(self._actuators, self._head.act(moment.tick, proposal.features)), error, True
            )
        model, effective, trust, compensates = self.gain_model, self.behaviour.effective, 0.0, False
        if model:
            trust = float(not (math.isnan(error) or previous.faults or feeling.pain))
            observe(
                model.parts, self._period_s, normalised(self._actuators, previous.command), effective, trust
            )
            compensates = self.compensating and not proposal.by_operator
        corrects = own and self.correcting
        if not (corrects or compensates):
            return Adapted(proposal.action, error)
        if proposal.action is not proposal.original:
            normalise(self._actuators, proposal.action, unit)
        if corrects and self.correction:
            self.correction.correct(moment.tick, proposal.features, unit)
        if not (compensates and model):
            return Adapted(denormalised(self._actuators, unit), error, True)
        out = np.empty(len(unit))
        compensate(model.filters, unit, out)
        return Adapted(
            denormalised(self._actuators, out),
            error,
            corrects,
            unit,
            nearer(model.parts, effective) if trust else 0.0,
        )

    def experience(
        self,
        estimate: Estimate,
        feeling: Feeling,
        proposal: Proposal,
        adapted: Adapted,
        command: F64,
        faults: int,
    ) -> tuple[F32, float]:
        """The learner's row, which begins with the policy's features, and its reward."""
        reward, flags = self._said(estimate) if self._task else (0.0, 0)
        reward = feeling.reward + (reward + FOUND_REWARD * proposal.done)
        flags |= _INVALID * (faults > 0 or proposal.by_operator) | _TERMINAL * proposal.done
        row, compensated = np.empty(self._row_size, np.float32), adapted.uncompensated is not None
        _fill_row(
            self._actuators, proposal.features, proposal.action, command, row,
            float(adapted.corrected), float(compensated), adapted.nearer,
            feeling.pain, feeling.pain_modulator, reward, feeling.arousal, float(flags),
        )  # fmt: skip
        if compensated:  # To the model that a correction is learned on, the gain model is part of the body.
            row[-TAIL - len(command) : -TAIL] = adapted.uncompensated
        return row, reward

    def set_weights(self, weights: Weights) -> None:
        if weights.flat.shape != self.weights.shape:
            raise InputError(
                f"these {weights.flat.size} weights do not fit, where {self.weights.size} are needed; "
                "they were learned with another bundle or method"
            )
        self.weights[:], self.weight_version = weights.flat, weights.version

    def freeze(self) -> Frozen:
        return {**super().freeze(), "weights": self.weights.copy()}

    def thaw(self, frozen: Frozen) -> None:
        super().thaw(frozen)
        self.weights[:] = frozen["weights"]

    def reset(self) -> None:
        """A new episode begins, so no step leads to this tick."""
        self.behaviour.forget()

    def _said(self, estimate: Estimate) -> tuple[float, int]:
        """What an environment says of the last step: its reward, and whether it ended or began an episode."""
        values = estimate.readings.values
        reward, terminal, first = (values.item(place.start) if place else 0.0 for place in self._task)
        flags = _FIRST * (first > 0) | _TERMINAL * (terminal > 0)
        return (reward, flags) if math.isfinite(reward) else (0.0, flags | _INVALID)
