import math

import pytest

from runtime.core.chassis import REST, Motion
from runtime.core.stages import Override
from tests.safety.bench import AHEAD, BACK, LIDAR, REAR, SLEWED, SPIN, Bench


@pytest.mark.parametrize(
    ("name", "stop"), [("obstacle", Override.RANGE_STOP), ("cliff_left", Override.CLIFF_STOP)]
)
def test_a_stop_skips_the_slew_limit_and_leaves_turning_free(name, stop):
    bench = Bench(actuators=SLEWED)
    bench.run(1)
    bench.step(Motion(0.6, 0.5), bench.hurt(name), pain=0)
    assert (bench.sent, bench.override) == (pytest.approx((0, 0.5)), stop)
    bench.step(SPIN, bench.hurt(name), pain=0)
    assert (bench.sent, bench.override) == (pytest.approx(SPIN), Override.NONE)
    bench.run(1)
    bench.step(SPIN, bench.hurt(name), pain=0)  # The policy has let go, but the wheels have not.
    assert (bench.sent, bench.override) == (pytest.approx(SPIN), stop)


def test_a_tilted_robot_stands_and_a_cliff_outranks_an_obstacle():
    bench = Bench()
    hurts = [bench.hurt(name) for name in ("obstacle", "cliff_left", "tilt")]
    bench.step(AHEAD, *hurts[:2], pain=0)
    assert bench.override == Override.CLIFF_STOP
    for wish in (AHEAD, SPIN):
        bench.step(wish, *hurts, pain=0)
        assert (bench.sent, bench.override) == (REST, Override.TILT_STOP)


def test_a_tilted_robot_backs_out_along_its_track():
    bench = Bench()
    bench.run(1)
    bench.run(0.2, AHEAD, bench.hurt("tilt"))
    bench.step(AHEAD, bench.hurt("tilt"), pain=0)
    assert bench.sent.speed_mps == pytest.approx(-0.25)


def test_a_veto_stops_driving_on_alone():
    bench = Bench(**REAR)
    bench.step(Motion(0.1, 1.0), vetoed=True)
    assert (bench.sent, bench.override) == (pytest.approx(SPIN), Override.VETO)
    bench.step(BACK, vetoed=True)
    assert bench.sent == pytest.approx(BACK)


def test_a_beam_behind_allows_reversing_until_it_hurts_or_is_lost():
    bench = Bench(**REAR)
    bench.step(BACK, bench.hurt("obstacle"), pain=0)
    assert bench.sent == pytest.approx(BACK)
    bench.step(BACK, bench.hurt("behind"), pain=0)
    assert (bench.sent, bench.override) == (REST, Override.RANGE_STOP)
    bench.step(BACK, blind=["behind"])
    assert (bench.sent, bench.override) == (REST, Override.BLIND_STOP)
    bench.run(0.1, blind=["behind"])
    assert bench.sent.speed_mps == pytest.approx(0.18)


@pytest.mark.parametrize(
    ("wish", "source", "speed_mps"),
    [
        (BACK, Override.NONE, 0),
        (Motion(-0.6, -1.0), Override.NONE, -0.17),
        (Motion(-0.6, 2.0), Override.NONE, -0.25),
        (BACK, Override.OPERATOR, -0.25),
    ],
)
def test_reversing_blind_is_capped(wish, source, speed_mps):
    bench = Bench()
    bench.run(1)
    bench.step(wish, source=source)
    assert bench.sent == pytest.approx((speed_mps, wish.turn_rps)) and bench.override == Override.SLOWED


def test_a_scan_sets_the_speed_both_ways_and_stops_only_motion_toward_an_echo():
    bench = Bench(**LIDAR)
    for wish, speed_mps in ((AHEAD, 0.2), (BACK, -0.4)):
        bench.step(wish, top_mps=0.2, back_mps=0.4)
        assert bench.sent.speed_mps == pytest.approx(speed_mps)
    behind = bench.hurt("obstacle", ahead_m=-0.2)
    bench.run(0.1, AHEAD, behind, pain=0)
    assert bench.sent == pytest.approx(AHEAD)
    bench.step(BACK, behind, pain=0, back_mps=1)
    assert (bench.sent, bench.override) == (REST, Override.RANGE_STOP)
    bench.step(Motion(-0.6, 1.0), blind=["obstacle"], back_mps=1)
    assert bench.sent.speed_mps == pytest.approx(0)


def test_it_slows_near_a_sharp_change():
    bench = Bench()
    for distance, share in ((0, 0.6), (0.5, 0.8), (1, 1)):
        bench.step(safety_distance=distance)
        assert bench.sent.speed_mps == pytest.approx(0.6 * share)


def escape_of(bench, hurt, wish=AHEAD, **feeling):
    """The poses and motions of one escape, after a metre of driving."""
    bench.run(1 / 0.6)
    assert bench.step(wish, hurt, **feeling).startled_by == hurt.hazard
    assert (bench.sent.speed_mps, bench.override) == (pytest.approx(0), Override.ESCAPE)
    start_x, steps = bench.pose[0], []
    while bench.step(wish, safety_distance=0) and bench.override == Override.ESCAPE:
        steps.append((bench.pose[0] - start_x, *bench.pose[1:], *bench.sent))
    return steps


@pytest.mark.parametrize(
    ("aside_m", "lean_rps", "side"), [(0.1, 0.1, -1), (-0.1, -0.1, 1), (0.01, 0.1, 1), (-0.01, -0.1, -1)]
)
def test_an_escape_backs_off_turns_away_runs_and_returns_to_its_course(aside_m, lean_rps, side):
    bench = Bench()
    xs, ys, headings, speeds, turns = zip(
        *escape_of(bench, bench.hurt("radiant", aside_m=aside_m), Motion(0.6, lean_rps)), strict=True
    )
    assert min(xs) == pytest.approx(-0.2, abs=0.02) and speeds[0] == pytest.approx(-0.25)
    assert max(side * turn for turn in turns) == pytest.approx(2.6) and max(speeds) == pytest.approx(
        0.6, abs=0.01
    )
    assert max(side * heading for heading in headings) == pytest.approx(math.radians(51), abs=0.06)
    assert (xs[-1], side * ys[-1], side * headings[-1]) == pytest.approx((0.7, 0.75, 0.28), abs=0.04)


def test_an_escape_lengthens_with_the_modulator_and_with_the_room_that_its_cause_needs():
    aside_m = []
    for name, modulator in (("radiant", 0), ("radiant", 1), ("flames", 0)):
        bench = Bench()
        aside_m.append(abs(escape_of(bench, bench.hurt(name), pain_modulator=modulator)[-1][1]))
    assert (aside_m[1] - aside_m[0], aside_m[2] - aside_m[0]) == pytest.approx((0.11, 0.25), abs=0.03)


@pytest.mark.parametrize("banned", ["reverse", "turn", "forward"])
def test_a_body_makes_only_the_moves_that_its_profile_allows(banned):
    bench = Bench(reflex={"moves": sorted({"reverse", "turn", "forward"} - {banned})})
    *_, speeds, turns = zip(*escape_of(bench, bench.hurt("radiant")), strict=True)
    made = {"reverse": min(speeds) < -0.01, "turn": max(turns) > 0.1, "forward": max(speeds) > 0.01}
    assert [name for name in made if not made[name]] == [banned]


def test_an_escape_ends_by_time_if_the_body_does_not_move():
    bench = Bench(mode="shadow")
    bench.run(1)
    bench.stuck = True
    bench.step(AHEAD, bench.hurt("radiant"))
    assert bench.time_until(lambda protected: not protected.override) == pytest.approx(10.7, abs=0.2)


def test_escapes_in_a_row_keep_their_side_until_they_have_turned_too_far():
    bench, sides = Bench(), []
    for aside_m in (-1, *[1] * 7):
        hurt = bench.hurt("radiant", aside_m=aside_m)
        bench.time_until(lambda protected: protected.startled_by, AHEAD, hurt)
        bench.time_until(lambda _: abs(bench.sent.turn_rps) > 2)
        sides.append(round(bench.sent.turn_rps / 2.6))
        if len(sides) == 7:
            bench.time_until(lambda protected: not protected.override)
    assert sides == [1] * 7 + [-1]
    bench.run(15)
    bench.step(AHEAD, bench.hurt("radiant", aside_m=-1))
    bench.time_until(lambda _: abs(bench.sent.turn_rps) > 2)
    assert bench.sent.turn_rps > 0


def test_worse_pain_startles_sooner_and_the_worst_hazard_is_the_cause():
    def startled(protected):
        return protected.startled_by

    bench = Bench(reflex={"startle_s": 0.099})
    for pain, delay_s in ((0.1, 1.0), (0.5, 0.2)):
        assert bench.time_until(startled, AHEAD, bench.hurt("radiant", pain), limit_s=2) == pytest.approx(
            delay_s
        )
        bench.run(12)
    bench = Bench()
    assert (
        bench.step(AHEAD, bench.hurt("radiant", 0.3), bench.hurt("impact", 0.4)).startled_by.name == "impact"
    )


@pytest.mark.parametrize(
    ("name", "wish", "place", "startles"),
    [
        ("radiant", SPIN, {}, False),
        ("tilt", REST, {}, True),
        ("flames", AHEAD, {"aside_m": -0.6}, True),
        ("flames", AHEAD, {"aside_m": -0.8}, False),
        ("radiant", AHEAD, {"aside_m": -0.8}, True),
        ("gas", REST, {}, True),
        ("gas", AHEAD, {"rising": False}, False),
    ],
)
def test_only_what_the_robot_is_nearing_startles_it(name, wish, place, startles):
    bench = Bench()
    assert bool(bench.step(wish, bench.hurt(name, **place)).startled_by) == startles


def test_a_lagging_sensor_does_not_startle_again_until_it_has_caught_up():
    bench = Bench()
    gas = bench.hurt("gas")
    assert bench.step(AHEAD, gas).startled_by
    again_s = bench.time_until(lambda protected: protected.startled_by, AHEAD, gas)
    assert again_s == pytest.approx(gas.hazard.lag_s, abs=0.06)


@pytest.mark.parametrize(
    ("away_m", "damage", "startles"), [(3.0, 0.25, False), (3.0, 0.35, True), (3.2, 0.25, True)]
)
def test_slight_pain_on_the_way_round_the_same_cloud_does_not_startle(away_m, damage, startles):
    bench = Bench()
    bench.stuck, bench.route_lag_s = True, 0
    bench.step(REST, bench.hurt("gas"))
    bench.run(3, REST, bench.hurt("gas", 0.1, rising=False))
    bench.pose = (away_m, 0, 0)
    assert bool(bench.step(REST, bench.hurt("gas", damage)).startled_by) == startles
    bench.run(3, REST)
    assert bench.step(REST, bench.hurt("gas", 0.25)).startled_by  # After clean air, it is a new cloud.


@pytest.mark.parametrize(("level", "pain", "backed_m"), [(0.3, 0.3, 0.6), (0.2, 0.2, 0), (0.3, 0, 0)])
def test_a_robot_deep_in_gas_backs_out_along_its_track_whatever_its_route(level, pain, backed_m):
    bench = Bench()
    bench.route_lag_s = 0
    bench.run(2)
    bench.step(AHEAD, bench.hurt("gas", level), pain=pain)
    start_m = bench.pose[0]
    bench.run(2.4, REST, bench.hurt("gas", level), pain=pain)
    assert start_m - bench.pose[0] == pytest.approx(backed_m, abs=0.03)


def test_a_robot_set_down_in_gas_creeps_straight_and_backs_out_past_its_start_if_that_gets_worse():
    bench = Bench()
    bench.route_lag_s, bench.travelled_m = 0, 0.0
    bench.run(1, Motion(0.6, 1.0), bench.hurt("gas", 0.06, rising=False))
    assert bench.pose == pytest.approx((0.12, 0, 0))
    bench.run(2.4, AHEAD, bench.hurt("gas", 0.2))
    assert bench.pose == pytest.approx((-0.48, 0, 0), abs=0.05)


def test_a_reversing_robot_steers_its_tail_onto_its_track():
    bench = Bench()
    bench.run(1)
    bench.step(AHEAD, bench.hurt("radiant"))
    bench.pose = (*bench.pose[:2], 0.3)
    bench.step()
    assert bench.sent == pytest.approx((-0.25, -0.3 * 2.2))


def test_a_second_escape_turns_on_from_where_the_first_had_got_to():
    bench = Bench()
    for _ in range(2):
        bench.time_until(lambda protected: protected.startled_by, AHEAD, bench.hurt("radiant", aside_m=-1))
        heading = bench.pose[2]
        bench.time_until(lambda _: bench.sent.speed_mps > 0.1)
        assert bench.pose[2] - heading == pytest.approx(math.radians(51) - 0.2, abs=0.12)


def test_a_beam_guards_motion_toward_it_however_slow_and_none_across_it():
    side = {**REAR, "sensors": {"rear": {**REAR["sensors"]["rear"], "mount": {"yaw_deg": 89.9}}}}
    bench = Bench(**side)
    bench.run(0.1, AHEAD, bench.hurt("behind"), blind=["behind"], pain=0)
    assert bench.sent.speed_mps == pytest.approx(0.18)
    for wish, blind in ((Motion(0.01, 0), ["obstacle"]), (BACK, [])):
        bench.step(wish, blind=blind)
        assert bench.sent == REST


def test_a_startled_robot_stands_for_its_route_and_escapes_by_itself_without_one():
    bench = Bench()
    bench.route_lag_s = 0.22
    bench.step(AHEAD, bench.hurt("flames"))
    assert bench.time_until(lambda _: bench.sent.speed_mps) == pytest.approx(0.25)
    assert bench.sent == pytest.approx(AHEAD)
    bench.run(2)
    for bench.route_lag_s, name in ((1.6, "flames"), (0, "radiant")):
        bench.step(AHEAD, bench.hurt(name))
        bench.step()
        assert bench.sent.speed_mps < 0
        bench.run(12)


def test_a_scan_starts_no_escape_while_there_is_a_route():
    bench = Bench(**LIDAR)
    bench.route_lag_s = 0
    assert not bench.step(AHEAD, bench.hurt("obstacle")).startled_by and bench.override == Override.RANGE_STOP
    bench.route_lag_s = 9
    assert bench.step(AHEAD, bench.hurt("obstacle")).startled_by


@pytest.mark.parametrize(("damage", "startles"), [(0.4, False), (0.6, True)])
def test_a_robot_with_a_map_may_head_past_flames_that_only_glow(damage, startles):
    bench = Bench(**LIDAR)
    bench.route_lag_s = 0
    assert bool(bench.step(AHEAD, bench.hurt("flames", damage)).startled_by) == startles


def test_a_pause_ends_an_escape_at_once():
    bench = Bench(actuators=SLEWED)
    bench.run(1)
    bench.step(REST, bench.hurt("gas"), source=Override.PAUSED)
    assert (bench.sent, bench.override) == (REST, Override.PAUSED)
    bench.step(AHEAD, bench.hurt("gas"))
    bench.step(REST, source=Override.PAUSED)
    assert not bench.step(REST).override


@pytest.mark.parametrize(
    ("mode", "wish", "delay_s"),
    [("reflex", AHEAD, 0.6), ("shadow", AHEAD, math.inf), ("reflex", Motion(0.1, 0), math.inf)],
)
def test_driven_wheels_that_do_not_move_the_body_are_a_stall(mode, wish, delay_s):
    bench = Bench(mode=mode)
    assert not bench.run(1, wish).stalled
    bench.stuck = True
    assert bench.time_until(lambda protected: protected.stalled, wish, limit_s=2) == pytest.approx(
        delay_s, abs=0.06
    )


@pytest.mark.parametrize(("age_s", "stalled"), [(0.1, True), (0.4, False)])
def test_a_floor_sensor_that_is_up_against_something_is_a_stall_and_a_dead_one_is_not(age_s, stalled):
    bench = Bench()
    bench.ages_s["floor_left.range_m"] = age_s
    assert bench.run(1, blind=["cliff_left", "obstacle"]).stalled == stalled
    assert not bench.step(SPIN, blind=["cliff_left"]).stalled


@pytest.mark.parametrize(("speed_mps", "stalled"), [(0.05, True), (0.07, False)])
def test_a_tenth_of_the_speed_that_was_sent_is_no_stall(speed_mps, stalled):
    bench = Bench()
    for _ in range(20):
        bench.motion = Motion(speed_mps, 0)
        protected = bench.step()
    assert protected.stalled == stalled
