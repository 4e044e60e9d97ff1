"""One life: wait for the sensors, arm, tick until it ends, and stop the motors whatever happens."""

import math
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from itertools import count
from typing import TYPE_CHECKING, Any, Protocol

from runtime.core.arrays import Frozen
from runtime.core.job import Weights
from runtime.core.method import Method
from runtime.errors import DeviceError
from runtime.loop.body import Body
from runtime.loop.clock import Clock
from runtime.loop.crew import Crew, learning, life_layout, new_learner
from runtime.loop.guidance import brief, guidance_for
from runtime.loop.notify import Notifier
from runtime.loop.operator import Hold, read_orders
from runtime.loop.priority import punctual
from runtime.loop.record import Record
from runtime.loop.robot import Robot
from runtime.loop.signals import ending_on_signals
from runtime.loop.summary import Durations, Summary
from runtime.loop.tick import Tick
from runtime.loop.worker import Assignment, Saved
from runtime.models.bundle import Bundle
from runtime.navigation.status import ENDINGS, Status
from runtime.profile import Profile
from runtime.safety.arming import not_ready, refusal
from runtime.safety.faults import Fault, fault_names

if TYPE_CHECKING:
    from runtime.learning.learner import Learner

Observer = Callable[[Record], None]  # called on the loop's thread after each tick, so it must be quick
NoteObserver = Callable[[str, Mapping[str, Any]], None]  # the same, with each job's topic and message

STALL_EVENT_GAP_S = 1.0
WALL_CLOCK_JUMP_S = 1.0
_REASONS = {
    "rescued": "the task is done",
    "destroyed": "the robot was destroyed",
    "stopped": "the robot stopped where it wrongly believed that its task was done",
    "timeout": "time ran out",
}


class Recording(Protocol):
    """What a life needs of its log. No call waits for the disk."""

    checkpoint_due: bool

    def tick(self, record: Record, timing: dict[str, Any], truth: dict[str, Any] | None) -> None: ...

    def note(self, topic: str, message: Mapping[str, Any]) -> None: ...

    def event(self, kind: str, text: str, time_s: float) -> None: ...

    def checkpoint(self, tick_frozen: Frozen) -> None: ...

    def job_checkpoint(self, name: str, next_tick: int, frozen: Frozen) -> None: ...

    def close(self, summary: Mapping[str, Any]) -> None: ...


class Life:
    """Making one checks and compiles everything, and moves nothing. It takes over closing the body.

    `tick`, `learner` and `guidance` carry on from an earlier life; `weights` starts from learned ones.
    """

    def __init__(
        self,
        profile: Profile,
        bundle: Bundle,
        body: Body,
        method: Method,
        seed: int,
        clock: Clock,
        *,
        observers: Sequence[Observer] = (),
        on_event: Callable[[str, str], None] = lambda kind, text: None,
        tick: Tick | None = None,
        learner: "Learner | None" = None,
        guidance: Sequence[Assignment] | None = None,
        weights: Weights | None = None,
    ) -> None:
        self.profile, self.bundle, self.body = profile, bundle, body
        self.method, self.seed, self.clock = method, seed, clock
        self.observers = list(observers)
        self.note_observers: list[NoteObserver] = []
        self.event_observers: list[Callable[[str, str], None]] = []
        self.on_event = on_event
        self.layout = life_layout(profile, body.layout)
        self.summary = Summary()
        self.late, self.work = Durations(), Durations()
        self._recorder: Recording | None = None
        self.ending: tuple[str, str] | None = None  # the outcome and its reason; a crash sets none
        self._faults, self._trouble = 0, ""  # the last thing that a device said was wrong
        # An emulated controller's thread is as much ours as those that start later.
        self._host_threads = [each for each in threading.enumerate() if each.name != "controller"]
        self._wall_s = time.time() - time.monotonic()
        self._stall_told_s = -STALL_EVENT_GAP_S
        try:
            self.tick = tick or Tick(profile, bundle, self.layout, method, seed)
            if weights is not None:
                self.tick.set_weights(weights)
            self.learner = learner or new_learner(profile, bundle, method, seed)
            if guidance is None:
                guidance = guidance_for(profile, bundle, self.layout, method, seed)
            self.guidance = list(guidance)
            self.crew = Crew(profile, [*([learning(self.learner)] if self.learner else []), *guidance])
            self.mailbox = self.crew.mailbox  # where the operator's orders are posted, from any thread
        except BaseException:
            body.close()
            raise

    def end(self, outcome: str = "stopped", reason: str = "stopped on request") -> None:
        """End the life before its next tick. Any thread or signal handler may call this."""
        self.ending = self.ending or (outcome, reason)

    def event(self, kind: str, text: str) -> None:
        """Put a note in the log and the view."""
        if self._recorder:
            self._recorder.event(kind, text, self.clock.now())
        for observe in (self.on_event, *self.event_observers):
            observe(kind, text)

    def live(self, steps: int | None = None, recorder: Recording | None = None) -> Summary:
        """Run until the life ends, or for `steps` ticks. The body and the recorder are then closed."""
        self._recorder = recorder
        with ExitStack() as undo:  # Undone last to first, so the motors stop before anything slow.
            if self.clock.realtime:
                undo.enter_context(ending_on_signals(self.end))
            notifier = undo.enter_context(closing(Notifier(self.clock.realtime)))
            undo.callback(self._close_log)
            undo.callback(self._dismiss_crew)
            undo.callback(self.body.close)
            self._start_crew()
            try:
                self.body.start()
                notifier.ready()
                if self.clock.realtime:
                    self._take_priority(undo)
                self._arm_when_ready(notifier)
                self._run(steps, notifier)
            except BaseException as error:
                self.summary.reason = str(error) or type(error).__name__
                raise
            finally:
                self.body.stop()
        return self.summary

    def _take_priority(self, undo: ExitStack) -> None:
        helpers = [each for each in threading.enumerate() if each not in self._host_threads]
        jobs = [worker.job.name for worker in self.crew.workers]
        priority = punctual(
            self.profile.loop.priority, lambda why: self.event("priority", why), helpers, jobs
        )
        self.summary.realtime_priority = undo.enter_context(priority)

    def _start_crew(self) -> None:
        if self._recorder:
            self._recorder.checkpoint(self.tick.freeze())
            for job, _ in self.crew.assignments:
                self._recorder.job_checkpoint(job.name, self.tick.number, job.freeze())
        self.crew.start(threaded=self.clock.realtime)

    def _arm_when_ready(self, notifier: Notifier) -> None:
        began_s, told = self.clock.now(), False
        while not self.ending:
            now_s = self.clock.now()
            waiting = not_ready(self.profile, self.body.layout, self.method, self.body.read(now_s), now_s)
            self._pass_events()
            if not waiting:
                break
            if why := refusal(self.profile, waiting, now_s - began_s):
                raise DeviceError(why)
            if not told and now_s - began_s > 0.5:
                told = True
                self.event("waiting", f"waiting for {', '.join(waiting)} before the life begins")
                notifier.status(f"waiting for {', '.join(waiting)}")
            notifier.beat(self.clock.wait())
        if self.method.armed and not self.ending:
            self.body.arm()
            self.event("armed", f"the motors are armed in {self.method.name} mode")
        notifier.status(f"living in {self.method.name} mode")

    def _run(self, steps: int | None, notifier: Notifier) -> None:
        body, clock, tick, summary = self.body, self.clock, self.tick, self.summary
        recorder, armed, crew = self._recorder, self.method.armed, self.crew
        timed = bool(recorder or clock.realtime or self.observers)
        steps_world = getattr(body, "steps_world", False)
        clock.restart()
        ends_s = math.inf if steps is None else clock.now() + steps * self.profile.period_s
        # A simulated robot's task is its scenario's.
        brief(self.guidance, (body.profile if isinstance(body, Robot) else self.profile).task, ends_s)
        for _ in count() if steps is None else range(steps):
            now_s = clock.wait()
            if self.ending:
                return
            woke_s = time.perf_counter()
            record = tick.step(crew.joined(body.read(now_s)), now_s)
            decided_s = time.perf_counter()
            if armed:
                body.drive(record.command)
            if timed:
                self._time(record, (decided_s if steps_world else time.perf_counter()) - woke_s)
                notifier.beat(now_s)
            summary.count(record)
            if body.events:
                self._pass_events()
            if record.faults != self._faults:
                self._name_faults(record.faults)
            saving = recorder is not None and recorder.checkpoint_due
            crew.after_tick(record, saving)
            self._take_handovers()
            if recorder and saving:
                recorder.checkpoint(tick.freeze())
            for observe in self.observers:
                observe(record)
            self._end_if_over(record)
            if self.ending:
                return
        self.end("timeout", f"the cap of {steps} steps was reached")

    def _take_handovers(self) -> None:
        for handover in self.crew.handovers(self._save_job):
            for note in handover.notes:
                self._note(*note)
            if handover.weights is not None:
                self.tick.set_weights(handover.weights)
            for event in handover.events:
                self.event(*event)

    def _save_job(self, name: str, saved: Saved) -> None:
        if self._recorder:
            self._recorder.job_checkpoint(name, *saved)

    def _note(self, topic: str, message: Mapping[str, Any]) -> None:
        if self._recorder:
            self._recorder.note(topic, message)
        for observe in self.note_observers:
            observe(topic, message)

    def _end_if_over(self, record: Record) -> None:
        """A simulated body has the last word on whether the robot lives, and on whether its find is true."""
        assert record.stages
        status = record.stages.estimate.route.status
        if outcome := self.body.outcome(record.done):
            self.end(outcome, _REASONS.get(outcome, outcome))
        elif status is not None and Status(status) in ENDINGS and self.method.armed:
            self.end(*ENDINGS[Status(status)])
        elif halt := record.stages.protected.halt:
            self.end("halted", f"{halt} ({self._trouble})" if self._trouble and record.faults else halt)
        elif record.stages.proposal.paused and self._orders(record) == Hold.STOP:
            self.end("halted", "the operator stopped it")

    def _orders(self, record: Record) -> Hold:
        return read_orders(self.layout, record.readings, record.time_s).hold

    def _dismiss_crew(self) -> None:
        notes, figures = self.crew.close()
        self._take_handovers()
        for note in notes:
            self._note(*note)
        self.summary.figures.update(figures)

    def _time(self, record: Record, work_s: float) -> None:
        late_s, missed = self.clock.late_s, self.clock.missed - self.summary.missed_deadlines
        self.late.add(late_s)
        self.work.add(work_s)
        if self._recorder:
            self._recorder.tick(
                record, {"late_s": late_s, "work_s": work_s, "missed": missed}, self.body.truth()
            )
        if self.clock.realtime:
            wall_s, self._wall_s = self._wall_s, time.time() - time.monotonic()
            if abs(jump_s := self._wall_s - wall_s) > WALL_CLOCK_JUMP_S:
                self.event(
                    "clock_jump", f"the wall clock jumped by {jump_s:+.0f} s; the loop does not use it"
                )
        if missed:
            self.summary.missed_deadlines += missed
            if record.time_s - self._stall_told_s >= STALL_EVENT_GAP_S:
                self._stall_told_s = record.time_s
                self.event("stall", f"a tick began {1e3 * late_s:.0f} ms late; deadlines dropped: {missed}")

    def _name_faults(self, faults: int) -> None:
        for name in fault_names(faults & ~self._faults):
            self.event("fault", name)
        for name in fault_names(self._faults & ~faults):
            self.event("cleared", name)
        self._faults = faults
        if faults & Fault.ESTOP and self.method.armed:
            self.end("stopped", "the e-stop is latched; release it and reset the controller")

    def _pass_events(self) -> None:
        while self.body.events:
            kind, text = self.body.events.popleft()
            if kind in ("controller_fault", "sensor_failed"):
                self._trouble = text
            self.event(kind, text)

    def _close_log(self) -> None:
        summary = self.summary
        if self.ending and not summary.reason:
            summary.outcome, summary.reason = self.ending
        summary.learner_updates = summary.figures.pop("learner_updates", 0)
        summary.health = (self.body.truth() or {}).get("health")
        summary.figures.update(self.body.figures())
        if self.clock.realtime:
            summary.late_ms, summary.work_ms = self.late.figures_ms(), self.work.figures_ms()
        try:
            self._pass_events()
        finally:
            if self._recorder:
                self._recorder.close(summary.as_dict())
