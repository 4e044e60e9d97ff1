"""A bundle's policy on one robot: readings go in, and an action in actuator units comes out."""

import math

import numpy as np

from runtime.core.arrays import F32, F64, Array, Frozen
from runtime.core.readings import Layout, Readings
from runtime.errors import InputError
from runtime.models.bundle import POLICY, Bundle
from runtime.models.frames import FrameInput
from runtime.models.observation import (
    ACTION,
    FEATURE,
    FEATURE_CLIP,
    NEWEST_ROW,
    ONE,
    SENT,
    TICKS,
    bind_columns,
    conclude,
    observe,
)
from runtime.models.pipeline import check_pipeline
from runtime.models.session import BoundGraph
from runtime.profile import Profile

RATE_TOLERANCE = 0.01


class Policy:
    """After `run`, read `action` (in the profile's order), `features`, `found` and `perceived`.

    Give `note_sent` what went to the motors, for terms with `last_action = "sent"`.
    Whatever does not fit the robot is refused here, and the graph is proven against its reference pairs.
    """

    def __init__(self, bundle: Bundle, profile: Profile, layout: Layout) -> None:
        self._contract = contract = bundle.contract
        self.order = bundle.action_order(profile.actuators)
        bundle.check_fitted(self.order)
        self.perceived: F32 = np.zeros(contract.perceived_size, np.float32)
        self.features: F32 = np.zeros(bundle.feature_size, np.float32)
        self.action: F64 = np.zeros(bundle.action_size)
        self.found = 0.0
        self._stop = np.array([actuator.stop for actuator in profile.actuators.values()])
        self.observation = np.zeros(contract.observation_size, np.float32)
        self._history = np.zeros((contract.history_shape[0] + 1, contract.history_shape[1]))
        self._memory = np.zeros(SENT + bundle.action_size + len(contract.take))
        self.sent: F64 = self._memory[SENT : SENT + bundle.action_size]
        try:
            self._bind_robot(profile, layout)
            check_pipeline(contract, bundle.pairs)
        except InputError as error:
            raise bundle.misfit(error) from error
        self._bind_graph(bundle, profile)
        self._bind_outputs(bundle)

        self.reset()
        frame = np.zeros(self._frame_shape, np.uint8) if self._frame_shape else None
        self.run(Readings(np.zeros(layout.size), np.zeros(len(layout.index)), frame))  # Compiles.
        self.reset()

    def _bind_robot(self, profile: Profile, layout: Layout) -> None:
        contract, rate_hz = self._contract, self._contract.manifest.rate_hz
        if rate_hz and not math.isclose(rate_hz, profile.rate_hz, rel_tol=RATE_TOLERANCE):
            raise InputError(
                f"rate_hz: the policy runs at {rate_hz:g} Hz, but the profile at {profile.rate_hz:g}"
            )
        self._columns = bind_columns(contract, profile, layout, self.order)
        self._cameras: list[FrameInput] = []
        start = 1 + len(contract.observed)
        for name, cells in contract.thumbnails.items():
            thumbnail = self.perceived[start : start + len(cells)]
            self._cameras.append(FrameInput(contract, name, profile.camera, thumbnail))
            start += len(cells)
        self._frame_shape = self._cameras[0].frame_shape if self._cameras else None
        self.frame_history = max((camera.history for camera in self._cameras), default=0)

    def _bind_graph(self, bundle: Bundle, profile: Profile) -> None:
        """Bind our buffers to the graph, or copy to and from those of another element type."""
        contract = self._contract
        inputs = {name: self.observation[at] for name, at in contract.observation_at.items()}
        inputs.update(zip(contract.thumbnails, (camera.pixels for camera in self._cameras), strict=True))
        outputs = {name: self.perceived[at] for name, at in contract.perceived_at.items()}
        tensors = {**contract.outputs, **contract.inputs}
        ours = {name: array.reshape(tensors[name].shape) for name, array in {**outputs, **inputs}.items()}
        direct = {name: array for name, array in ours.items() if array.dtype == tensors[name].dtype}
        self.graph = graph = BoundGraph(
            bundle.path / POLICY,
            profile.inference,
            bundle.contents.input_shapes,
            buffers=direct,
            outputs=list({**outputs, **bundle.pairs.outputs}),
            pairs=bundle.pairs,
        )
        self._casts_in = [(graph.inputs[name], ours[name]) for name in inputs if name not in direct]
        self._casts_out = [(ours[name], graph.outputs[name]) for name in outputs if name not in direct]

    def _bind_outputs(self, bundle: Bundle) -> None:
        contract = self._contract
        actions = np.zeros(bundle.action_size, ACTION)
        actions["actuator"] = self.order
        for key in ("scale", "offset", "low", "high"):
            actions[key] = getattr(contract, key)
        scaling = np.zeros(bundle.feature_size, FEATURE)
        scaling["source"], scaling["gain"], scaling["bound"] = contract.features_at, 1, np.inf
        if fitted := bundle.arrays("scaling"):
            scaling["centre"], scaling["gain"], scaling["bound"] = (
                fitted["mean"],
                1 / fitted["std"],
                FEATURE_CLIP,
            )
        places = np.arange(contract.perceived_size)
        state_at = np.concatenate(
            [places[:0], *(places[contract.perceived_at[name]] for name in contract.states.values())]
        )
        self._inputs = (
            *(self._memory, self._columns, self._history, contract.slots),
            *(self.observation, contract.observed, self.perceived),
        )
        self._outputs = (
            *(self.perceived, self._memory, contract.action_at, actions[:0] if bundle.discrete else actions),
            *(self.action, scaling, self.features, state_at, self.observation),
        )
        self._found_at = contract.perceived_at[bundle.manifest.found].start if bundle.manifest.found else None
        self._table = contract.table

    @property
    def provider(self) -> str:
        return self.graph.provider

    @property
    def raw_features(self) -> F32:
        """The features before the bundle's fitted scaling."""
        return self.perceived[self._contract.features_at]

    def run(self, readings: Readings, perceived: F32 | None = None, now_s: float = math.nan) -> bool:
        """False if an input is missing, or stale at `now_s`: the graph is not run and the action is to stop.

        A logged `perceived` stands in for the graph and its frame. A graph that fails gives an action of NaN.
        """
        if perceived is None:
            if complete := self._look(readings, now_s) if self._cameras else self._observe(readings, now_s):
                self._run_graph()
        else:
            if (complete := bool(perceived[0])) and not self._look(readings, now_s):
                self._observe(readings, now_s)
            self.perceived[:] = perceived
        self.found = 0.0
        if not complete:
            self.perceived[0] = 0
            self._memory[TICKS] += 1
            self.action[:] = self._stop
        elif conclude(*self._outputs):
            if self._found_at is not None:
                self.found = self.perceived.item(self._found_at)
            if self._table is not None:
                self._look_up(self._table)
        return complete

    def note_sent(self, command: F64) -> None:
        """What went to the motors after the last `run`. Before the first, nothing did."""
        if self._memory.item(TICKS):
            self.sent[:] = command

    def _observe(self, readings: Readings, now_s: float) -> bool:
        return observe(readings.values, readings.times_s, now_s, *self._inputs)

    def _look(self, readings: Readings, now_s: float) -> bool:
        """Take in the frame and the other inputs, or, if one is missing, nothing."""
        frame, first = readings.frame, self._memory.item(NEWEST_ROW) < 0
        if frame is None or frame.shape != self._frame_shape or not self._observe(readings, now_s):
            return False
        for camera in self._cameras:
            camera.push(frame, first)
        return True

    def _run_graph(self) -> None:
        for theirs, ours in self._casts_in:
            theirs[...] = ours if theirs.dtype.kind == "f" else np.rint(ours)
        try:
            self.graph.run()
        except Exception:  # Such as an index out of range inside it. The guards stop the robot on NaN.
            self.perceived[1:] = math.nan
            return
        for ours, theirs in self._casts_out:
            ours[...] = theirs

    def _look_up(self, table: F64) -> None:
        given = self.perceived[self._contract.action_at]
        scores = (
            len(given) > 1 and not self._contract.outputs[self._contract.manifest.action.output].whole_numbers
        )
        rows = np.argmax(given) if scores else np.rint(given).astype(np.int64)
        if np.all((rows >= 0) & (rows < len(table))):
            self.action[self.order] = table[rows, np.arange(table.shape[1])]
        else:
            self.action[:] = math.nan

    def reset(self) -> None:
        for array in self._state().values():
            array[...] = 0
        self._memory[ONE], self._memory[NEWEST_ROW] = 1, -1
        self.sent[self.order] = self._contract.offset
        self.action[:], self.found = self._stop, 0.0

    def freeze(self) -> Frozen:
        return {name: array.copy() for name, array in self._state().items()}

    def thaw(self, frozen: Frozen) -> None:
        for name, array in self._state().items():
            array[...] = frozen[name]

    def _state(self) -> dict[str, Array]:
        return {
            "memory": self._memory,
            "history": self._history,
            "observation": self.observation,
            "perceived": self.perceived,
            "features": self.features,
            **{f"frames{number}": camera.pixels for number, camera in enumerate(self._cameras)},
        }
