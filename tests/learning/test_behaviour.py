import numpy as np
import pytest

from runtime.learning.behaviour import Behaviour
from runtime.learning.fitting.bundle import smoothed_errors
from tests.learning.toy_body import PROFILE, Wheels, fitted, unfitted


def judge(behaviour, features, wish):
    """The discriminator's error, or None where there is no step to judge."""
    error = behaviour.score(features, wish)
    return None if np.isnan(error) else error


def share_over(body, send=lambda wish: wish, sees="transition", ticks=600):
    """The share of ticks on which the smoothed error is over the threshold."""
    behaviour, errors = Behaviour(fitted(sees), PROFILE), []
    for _ in range(ticks):
        wish = body.wish()
        errors.append(judge(behaviour, body.features(), wish) or 0)
        body.drive(send(wish))
    return np.mean(smoothed_errors(np.array(errors), np.zeros(ticks, bool), 20) > behaviour.threshold)


def test_new_scenery_is_not_an_error():
    body = Wheels(300)
    body.scenery = 50.0
    assert share_over(body, ticks=3000) < 0.05


def test_an_escape_is_an_error():
    assert share_over(Wheels(301), send=lambda wish: np.array([-0.3, 0.3])) > 0.95


def test_a_weak_wheel_is_an_error_until_it_is_made_up_for():
    gain = np.array([0.6, 1])
    assert share_over(Wheels(302, gain)) > 0.9
    assert share_over(Wheels(302, gain), send=lambda wish: wish / gain) < 0.1


def test_only_a_transition_shows_a_small_fault():
    shares = {
        kind: share_over(Wheels(303, bias=(-0.12, 0.12)), sees=kind) for kind in ("state", "transition")
    }
    assert shares["state"] < 0.5 < 0.9 < shares["transition"]


def test_the_effective_action_is_what_reached_the_wheels():
    behaviour, body = Behaviour(fitted(), PROFILE), Wheels(304, gain=(0.5, 1), bias=(0, 0.2))
    for _ in range(4):
        judge(behaviour, body.features(), np.array([0.6, 0.3]))
        body.drive(np.array([0.6, 0.3]))
    assert behaviour.effective == pytest.approx([0.3, 0.5], abs=0.05)


def test_no_step_is_judged_after_a_reset_or_across_a_gap():
    behaviour, action = Behaviour(fitted(), PROFILE), np.zeros(2)
    ready = []
    for value in (0, 0, np.nan, 0, 0):
        error = judge(behaviour, np.full(3, value, np.float32), action)
        ready.append(error is not None)
        assert np.isfinite(error or 0)
    assert ready == [False, True, False, False, True]


def test_a_bundle_with_no_discriminator_has_no_error(tmp_path):
    behaviour = Behaviour(unfitted(tmp_path), PROFILE)
    assert not behaviour.graph
    assert judge(behaviour, np.ones(3, np.float32), np.zeros(2)) is None
