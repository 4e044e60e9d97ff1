from types import SimpleNamespace

import numpy as np
import pytest

from runtime.learning.behaviour import LAGS, Behaviour
from runtime.learning.gain_model import GainModel, compensate, observe
from tests.learning.test_behaviour import judge
from tests.learning.toy_body import PROFILE, Wheels, fitted, unfitted


def drive(body, ticks, model=None, before_tick=lambda tick: None, trust=1.0):
    """The wishes, what was sent, and what that came to at the wheels."""
    behaviour, model = Behaviour(fitted(), PROFILE), model or GainModel(PROFILE, fitted())
    sent, rows = np.zeros(2), []
    for tick in range(ticks):
        before_tick(tick)
        wish = body.wish()
        ready = judge(behaviour, body.features(), wish) is not None
        observe(model.parts, PROFILE.period_s, sent, behaviour.effective, trust * ready)
        compensate(model.filters, wish, sent)
        body.drive(sent)
        rows.append((wish, sent.copy(), body.gain * sent + body.bias))
    return np.array(rows).transpose(1, 0, 2)


@pytest.mark.parametrize("seed", range(200, 205))
def test_a_sound_body_gets_exactly_the_policys_action(seed):
    wish, sent, _ = drive(Wheels(seed), 1500)
    assert np.array_equal(wish, sent)


@pytest.mark.parametrize("gain", [0.3, 0.45])
def test_a_weak_wheel_keeps_its_curvature(gain):
    model = GainModel(PROFILE, fitted())
    wish, sent, effective = drive(Wheels(1, gain=(gain, 1)), 300, model)

    def curvature(wheels):
        return (wheels[40:, 1] - wheels[40:, 0]) / wheels[40:].sum(axis=1)

    assert np.abs(curvature(effective) - curvature(wish)).mean() < 0.06
    assert model.gain[0] == pytest.approx(gain, abs=0.12)
    assert np.abs(sent - wish).max() <= 0.7 + 1e-12 and np.abs(sent).max() <= 1


def test_it_follows_a_slope_while_the_robot_turns():
    body = Wheels(2)

    def turn(tick):
        body.bias = 0.3 * np.sin(tick * 0.05 * 0.5) * np.array([1, -1])

    wish, _, effective = drive(body, 600, before_tick=turn)
    assert np.abs(effective - wish)[40:].mean() < 0.05  # The slope alone adds 0.19.


def test_a_fault_that_ends_gives_the_identity_back():
    body = Wheels(3, bias=(0.3, 0))
    wish, sent, _ = drive(body, 600, before_tick=lambda tick: body.bias.fill(0) if tick == 100 else None)
    assert np.abs(sent - wish)[90, 0] > 0.2
    assert np.array_equal(wish[-100:], sent[-100:])


@pytest.mark.parametrize("gain, trust", [((0, 0), 1.0), ((0.3, 1), 0.0)], ids=["stalled", "untrusted"])
def test_it_learns_nothing(gain, trust):
    wish, sent, _ = drive(Wheels(4, gain=gain), 200, trust=trust)
    assert np.array_equal(wish, sent)


def test_wild_and_missing_estimates_leave_it_sound():
    model, action, out = GainModel(PROFILE, fitted()), np.full(2, 0.45), np.zeros(2)
    for tick in range(400):
        estimate = {100: 1e6, 200: np.nan, 250: -np.inf}.get(tick, 0.45)
        observe(model.parts, PROFILE.period_s, action, np.full(2, estimate, np.float32), float(tick > 2))
        compensate(model.filters, action, out)
        assert out == pytest.approx(action, abs=0.05)


def test_a_thawed_model_goes_on_alike():
    model, copy = GainModel(PROFILE, fitted()), GainModel(PROFILE, fitted())
    drive(Wheels(5, gain=(1, 0.4)), 50, model)
    copy.thaw(model.freeze())
    assert copy.engaged
    assert np.array_equal(
        drive(Wheels(6, gain=(1, 0.4)), 50, model), drive(Wheels(6, gain=(1, 0.4)), 50, copy)
    )


def test_an_unfitted_bundle_is_left_alone(tmp_path):
    wish, sent, _ = drive(Wheels(7, bias=(0.3, 0)), 100, GainModel(PROFILE, unfitted(tmp_path)))
    assert np.array_equal(wish, sent)


def test_a_body_of_many_actuators_needs_a_gross_fault_to_engage():
    actuator = next(iter(PROFILE.actuators.values()))
    profile = PROFILE.model_copy(update={"chassis": None, "actuators": dict.fromkeys("abcdef", actuator)})
    arrays = {"noise": np.full(6, 0.05), "allowance": np.full(6, 0.05), "lags": np.eye(LAGS)[0]}

    def engages(bias):
        model = GainModel(profile, SimpleNamespace(arrays=lambda name: arrays))
        for tick in range(400):
            sent = np.full(6, 0.3 * np.sin(tick))
            observe(model.parts, profile.period_s, sent, (sent + bias).astype(np.float32), 1.0)
        return model.engaged

    assert not engages(0.15) and engages(0.5)
