import math
from types import SimpleNamespace

from runtime.affect.system import Hazard, Hurt
from runtime.safety.retreat import RETREAT_M, Retreat, feeling_its_way

GAS = Hazard("gas", "gas", "gas.tvoc_ppb", True, False, 0.0, 2.5, 1.4)


def feeling(level, rising=True, hazard=GAS):
    return SimpleNamespace(hurts=(Hurt(hazard, min(level, 1), level, rising, 1.1, 0.0),))


def test_it_backs_out_of_gas_that_climbs_once_for_each_climb():
    retreat = Retreat()
    assert not retreat.begin(0, feeling(0.1), 0.6, True, 0.2, False)
    assert retreat.begin(1, feeling(0.4), 0.6, True, 0.2, False).hazard == GAS
    assert not retreat.begin(2, feeling(0.9), 0.6, True, 0.2, False)
    assert retreat.motion(2, 0.0, 0.2) == (-0.2, 0)
    assert retreat.motion(1.01 + RETREAT_M / 0.2, 0.0, 0.2) is None and not retreat.under_way
    assert not retreat.begin(5, feeling(0.5, rising=False), 0.6, True, 0.2, False)
    assert retreat.begin(6, feeling(0.6), 0.6, True, 0.2, False)


def test_it_never_backs_off_its_track_nor_back_into_a_cloud_that_it_has_turned_from():
    retreat = Retreat()
    assert not retreat.begin(0, feeling(0.4), 0.6, False, 0.2, False)
    assert not retreat.begin(1, feeling(0.6), 0.6, True, 0.2, False)
    retreat = Retreat(ends_s=math.inf)
    assert retreat.motion(0, None, 0.2) is None and not retreat.under_way
    assert not retreat.begin(
        0, feeling(1, hazard=GAS._replace(kind="thermal", lag_s=0)), 0.6, True, 0.2, False
    )


def test_a_robot_that_has_crept_for_a_while_may_go_deeper():
    retreat = Retreat()
    retreat.begin(0, feeling(0.1), 0.6, True, 0.2, False)
    assert not retreat.begin(3.1, feeling(0.7), 0.15, True, 0.2, False)
    assert retreat.begin(3.2, feeling(0.8), 0.15, True, 0.2, False)


def test_set_down_beside_gas_it_feels_its_way_and_backs_straight_out_with_no_track():
    retreat = Retreat()
    assert feeling_its_way(0.0, feeling(0.06)) == (0.12, 0) and feeling_its_way(1.0, feeling(0.06)) is None
    assert not retreat.begin(1, feeling(0.08), 0.1, True, 0.2, True)
    assert retreat.begin(2, feeling(0.2), 0.1, True, 0.2, True)
    assert retreat.motion(3, None, 0.2) == (-0.2, 0)
    assert retreat.top_mps(10) < 0.3 and retreat.top_mps(60) == math.inf


def test_a_checkpoint_from_before_a_field_was_added_still_thaws():
    retreat, frozen = Retreat(backed_out_s=5.0), Retreat(ends_s=2.0).freeze()
    del frozen["backed_out_s"]
    retreat.thaw(frozen)
    assert retreat == Retreat(ends_s=2.0)
