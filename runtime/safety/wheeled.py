"""The reflex of a skid-steer body: escapes, slowing, and the stops that outrank both."""

import math
from dataclasses import dataclass

from runtime.affect.system import Hazard
from runtime.core.arrays import F64
from runtime.core.chassis import REST, Chassis, Motion
from runtime.core.readings import Layout
from runtime.core.stages import Override
from runtime.core.state import Composite, Fields
from runtime.profile import Profile
from runtime.safety.escape import Escape, Stage, Startle, nearing_mps
from runtime.safety.reflex import Reaction, Situation
from runtime.safety.retreat import SET_DOWN_M, Retreat, feeling_its_way
from runtime.safety.track import Track

STALL_S, STALL_ASKED_MPS, STALL_SHARE = 0.5, 0.12, 0.1
EDGE_SPEED_SHARE = 0.6  # kept right at a sharp change
ROUTE_WAIT_S = 1.5  # how long a startled robot stands for navigation's answer, before it escapes by itself
ANSWERING_S = 0.2
GLOWING = 0.5  # the damage from flames that are still well beyond harming
ACROSS = 0.01  # Motion with less than this share toward a sensor's beam goes across it.
_STOPS = {"cliff": Override.CLIFF_STOP, "range": Override.RANGE_STOP}


@dataclass
class _Memory(Fields):
    stalled_s: float = 0.0
    startled_s: float = -math.inf  # by something that navigation is to find a way round


def _guarded(hazard: Hazard, speed_mps: float) -> bool:
    """A single beam guards the way that it points. Any other sensor guards all new ground."""
    beam = hazard.kind in _STOPS and not hazard.all_round
    return not beam or speed_mps * math.cos(hazard.yaw_rad) > ACROSS * abs(speed_mps)


class WheeledReflex(Composite):
    PARTS = ("track", "startle", "escape", "retreat", "memory")

    def __init__(self, profile: Profile, layout: Layout, hazards: tuple[Hazard, ...], armed: bool) -> None:
        assert profile.chassis
        self._chassis, self._spec, self._armed = (
            Chassis(profile.chassis, profile.actuators),
            profile.reflex,
            armed,
        )
        self.track, self.retreat, self.memory = Track(), Retreat(), _Memory()
        self.startle, self.escape = Startle(hazards, profile.reflex.startle_s), Escape(profile.reflex)
        self._floors = {each: layout.index[each.channel] for each in hazards if each.kind == "cliff"}
        self._scans = any(each.all_round for each in hazards)
        self._beam_behind = any(each.kind == "range" and math.cos(each.yaw_rad) < -0.7 for each in hazards)

    def react(self, situation: Situation, action: F64) -> Reaction:
        estimate = situation.estimate
        self.track.follow(estimate.pose, estimate.motion.speed_mps)
        tail_error_rad = self.track.tail_error_rad(estimate.pose)
        sent = self._chassis.motion_of(situation.previous.command) if self._armed else REST
        asked = self._chassis.motion_of(action)

        motion, override, cause = self._evade(situation, asked, tail_error_rad)
        retracing = self.retreat.under_way or (
            tail_error_rad is not None and (self.escape.stage == Stage.REVERSE or bool(situation.lost))
        )
        capped = Motion(self._capped_mps(situation, motion, retracing), motion.turn_rps)
        if capped != motion and override != Override.ESCAPE:
            override = Override.SLOWED
        # The wheels may still be driven toward it from the last tick, and only a stop skips the slew limit.
        if stop := self._stop_for(situation, capped if capped.speed_mps else motion, retracing):
            capped = REST if stop == Override.TILT_STOP else Motion(0.0, capped.turn_rps)
        override = stop or self._stop_for(situation, Motion(sent.speed_mps, 0.0), retracing) or override
        action = self._chassis.with_motion(action, capped) if override else action
        return Reaction(action, override, self._is_stalled(situation, sent, asked), cause)

    def reset(self) -> None:
        self.escape.end()
        self.retreat.ends_s = -math.inf

    def _evade(
        self, situation: Situation, asked: Motion, tail_error_rad: float | None
    ) -> tuple[Motion, Override, Hazard | None]:
        """Where navigation can route round the cause, the robot only stands until it has."""
        moment, estimate, feeling, proposal = situation[:4]
        if proposal.paused:
            self.reset()
            return asked, Override.NONE, None
        set_down = estimate.travelled_m < SET_DOWN_M and self.track.is_ahead_of_start(estimate.pose)
        on_track = tail_error_rad is not None or set_down
        may_back = on_track and "reverse" in self._spec.moves and feeling.pain > 0
        deep = self.retreat.begin(
            moment.now_s, feeling, estimate.motion.speed_mps, may_back, self._spec.reverse_mps, set_down
        )
        backing = self.retreat.motion(moment.now_s, tail_error_rad, self._spec.reverse_mps)
        if backing and not deep:
            return backing, Override.ESCAPE, None
        probing = feeling_its_way(estimate.travelled_m, feeling)
        if probing and asked != REST and not (deep or proposal.by_operator):
            return probing, Override.ESCAPE, None
        held = self.escape.motion(moment, estimate, tail_error_rad)
        motion, memory, planned_s = held or asked, self.memory, estimate.route.planned_s
        routed = moment.now_s - planned_s < ROUTE_WAIT_S
        cause = self.startle.cause(moment, estimate.pose, feeling, motion.speed_mps) or deep
        if cause and routed and cause.hazard.all_round:
            cause = None  # The map has it already, and the range stop is enough.
        elif cause and routed and self._scans and cause.hazard.kind == "thermal" and cause.damage < GLOWING:
            cause = None  # The map has the fire too, and a way past it must head toward it for a while.
        elif cause and routed and cause.hazard.keep_out_m:
            self.escape.end()
            memory.startled_s = moment.now_s
        elif cause:
            self.escape.begin(moment.now_s, estimate.pose, cause, asked.turn_rps, feeling.pain_modulator)
        if cause or memory.startled_s > max(planned_s, moment.now_s - ROUTE_WAIT_S):
            return Motion(0.0, motion.turn_rps), Override.ESCAPE, cause.hazard if cause else None
        return motion, Override.ESCAPE if held else Override.NONE, None

    def _capped_mps(self, situation: Situation, motion: Motion, retracing: bool) -> float:
        speed_mps, feeling = motion.speed_mps, situation.feeling
        if speed_mps > 0:
            edge = 0.0 if self.escape.stage else 1 - feeling.safety_distance
            wary_mps = self.retreat.top_mps(situation.moment.now_s)
            return min(feeling.top_mps, wary_mps, speed_mps * (1 - (1 - EDGE_SPEED_SHARE) * edge))
        if self._beam_behind:
            return speed_mps
        if self._scans and not situation.lost:
            return max(speed_mps, -feeling.back_mps)
        # Turning on the spot may need a net reverse drive, where one wheel is weak.
        turning_mps = abs(motion.turn_rps) * self._chassis.spec.track_m / 2
        known = retracing or situation.proposal.by_operator
        return max(speed_mps, -self._spec.reverse_mps, -math.inf if known else -turning_mps)

    def _stop_for(self, situation: Situation, motion: Motion, retracing: bool) -> Override:
        speed_mps, hurts = motion.speed_mps, situation.feeling.hurts
        backing_out = retracing and speed_mps < 0
        if motion != REST and not backing_out and any(hurt.hazard.kind == "tilt" for hurt in hurts):
            return Override.TILT_STOP
        nearing = {
            hurt.hazard.kind for hurt in hurts if nearing_mps(hurt, speed_mps) > ACROSS * abs(speed_mps)
        }
        for kind, stop in _STOPS.items():
            if kind in nearing:
                return stop
        if speed_mps and not backing_out and any(_guarded(hazard, speed_mps) for hazard in situation.lost):
            return Override.BLIND_STOP
        return Override.VETO if situation.vetoed and speed_mps > 0 else Override.NONE

    def _is_stalled(self, situation: Situation, sent: Motion, asked: Motion) -> bool:
        """Wheels that are driven and do not move the body hurt, like anything else in the way."""
        moving_mps = abs(situation.estimate.motion.speed_mps)
        stalled = sent.speed_mps > STALL_ASKED_MPS and moving_mps < STALL_SHARE * sent.speed_mps
        stalled |= asked.speed_mps > STALL_ASKED_MPS and self._floor_is_hidden(situation)
        self.memory.stalled_s = self.memory.stalled_s + situation.moment.dt_s if stalled else 0.0
        return self.memory.stalled_s > STALL_S

    def _floor_is_hidden(self, situation: Situation) -> bool:
        """A floor sensor that answers and sees no floor may be up against something, which a turn shows."""
        times_s, now_s = situation.estimate.readings.times_s, situation.moment.now_s
        floors = [self._floors[hazard] for hazard in situation.lost if hazard in self._floors]
        return any(now_s - times_s.item(channel) < ANSWERING_S for channel in floors)
