import gymnasium
import numpy as np
import pytest

from runtime.launch import Launch
from runtime.learning.experience import FLAGS, PAIN, Flag
from runtime.learning.imagination import training
from runtime.learning.imagination.correction import Learned
from runtime.learning.learner import make_learner
from runtime.learning.means import LEARNED, means_of
from runtime.learning.trial import Finding, Trial
from runtime.loop.method import MODES
from runtime.loop.record import ORIGINAL, SENT
from runtime.models.bundle import load_bundle
from runtime.profile import load_profile
from runtime.recording.reader import Log
from runtime.recording.replay import Replay
from runtime.recording.resume import restore
from runtime.sim.gym_body import env_profile
from tests.learning.toy_walker import ONSET, Slider, bent_knee, fitted, life_of


def lived(steps, *given, **named):
    life, records = life_of(*given, **named)
    summary = life.live(steps).as_dict()
    return np.array(life.body.env.rewards), records, summary


def changes(records):
    return np.array([np.abs(each.actions[SENT] - each.actions[ORIGINAL]).max() for each in records])


def same(one, other):
    return one.keys() == other.keys() and all(one[key].tobytes() == other[key].tobytes() for key in one)


def test_a_healthy_body_gets_exactly_the_policys_actions_and_no_work_is_done():
    _, records, summary = lived(1000)
    assert not changes(records).any() and summary["learner_updates"] == summary["adapted_steps"] == 0
    assert summary["learning"]["text"].startswith("No change")


def balancing(bundle, gain):
    """Its first speed stands in for a lean, of `gain` radians a unit."""
    roles = {**bundle.roles.arrays(), "gravity": np.arange(1), "gravity_gain": np.array([gain])}
    return load_bundle(bundle.path).with_arrays({"roles": roles})


@pytest.mark.parametrize("fitted_on", [(True,), (False,), (False, 0)], ids=["reward", "pushes", "logs"])
def test_a_fault_is_found_named_and_won_back(fitted_on):
    rewards, _, summary = lived(1500, bent_knee, bundle=fitted(*fitted_on))
    frozen, healthy = (lived(1500, answer, mode="frozen")[0][1000:].mean() for answer in (bent_knee, None))
    assert (rewards[1000:].mean() - frozen) / (healthy - frozen) > 0.85
    told = summary["learning"]
    assert told["changed_parts"] == ["knee"] and 2 <= told["changed_at_s"] < 2.3 and told["won_back"] > 0.7


def test_an_actuators_offset_is_undone_and_the_others_are_left():
    life, _ = life_of(bent_knee)
    life.live(600)
    inverse = life.learner.recovery.body.inverse()
    assert -1 < inverse[0, 1] < -0.2 and not inverse[:, [0, 2]].any()


@pytest.mark.parametrize("can_fall", [True, False])
def test_what_the_model_cannot_follow_is_not_risked_on_a_body_that_can_fall(can_fall):
    random = np.random.default_rng(0)
    bundle = balancing(fitted(True), 1e-3) if can_fall else fitted(True)
    _, records, summary = lived(600, lambda action: action + random.normal(0, 0.3, 3), bundle=bundle)
    assert summary["learning"]["changed_at_s"] and changes(records).any() != can_fall


@pytest.mark.parametrize(("gain", "pushes"), [(1e-3, True), (1e3, False)])
def test_from_logs_a_leaning_body_is_only_trimmed_for_a_small_loss(gain, pushes):
    bundle = balancing(fitted(False, 0), gain)
    life, _ = life_of(lambda action: np.add(action, [0.15, 0, 0]), bundle=bundle)
    life.live(400)
    learned = Learned.of(life.learner.weights().flat[LEARNED:], life.tick.adaptation.correction.healthy)
    assert learned.trim.any() and learned.noise.any() == learned.residual.any() == pushes


def test_a_fault_too_mild_to_matter_is_told_of_and_left_alone():
    _, records, summary = lived(600, lambda action: np.add(action, [0, 0.03, 0]))
    assert summary["learning"]["changed_at_s"] and not changes(records).any()


def test_the_correction_ends_soon_after_the_fault_does():
    _, records, summary = lived(800, bent_knee, until=450)
    assert changes(records)[400:450].all() and not changes(records)[600:].any()
    assert 9 < summary["learning"]["healed_at_s"] < 15 and not summary["learning"]["correcting"]


def test_a_correction_that_does_harm_is_taken_back(monkeypatch):
    follow = training.CorrectionTrainer.in_use
    monkeypatch.setattr(
        training.CorrectionTrainer, "in_use", lambda *given: (-follow(*given)[0], follow(*given)[1] * 0)
    )
    _, records, summary = lived(1500, bent_knee)
    assert summary["learning"]["taken_back"] and (changes(records)[750:] > 0).mean() < 0.4


def test_a_stumble_takes_back_at_once_all_that_has_not_been_seen_to_help():
    life, records = life_of(bent_knee)
    life.live(ONSET + 70)
    learner, row = life.learner, records[-1].experience.copy()
    healthy = life.tick.adaptation.correction.healthy
    assert Learned.of(learner.weights().flat[LEARNED:], healthy).trim.any()
    row[PAIN] = 0.5
    learner.observe(row)
    assert learner.due()
    handed = learner.work()
    assert "stumbled" in handed.events[-1][1]
    assert not Learned.of(handed.weights.flat[LEARNED:], healthy).trim.any()


def test_a_fall_takes_the_whole_correction_back():
    life, records = life_of(bent_knee)
    life.live(400)
    learner, rows = life.learner, np.array([each.experience for each in records[-5:]])
    assert learner.weights().flat.any()
    rows[-1, FLAGS] = Flag.TERMINAL
    for row in rows:
        learner.observe(row)
    handed = learner.work()
    assert "fell" in handed.events[-1][1] and not handed.weights.flat.any()


def test_a_body_that_balances_without_sensing_its_speed_is_only_watched():
    roles = {"gravity": np.arange(3), "gravity_gain": np.ones(3), "answers": np.array([-1, -1, 2])}
    bundle = load_bundle(fitted(True).path).with_arrays({"roles": {**fitted(True).roles.arrays(), **roles}})
    learner = make_learner(life_of()[0].profile, bundle, MODES["adapt"], 0)
    for record in lived(400, bent_knee, mode="frozen")[1]:
        learner.observe(record.experience)
        assert not (learner.due() and learner.work().weights.flat.any())
    assert learner.figures()["learning"]["changed_parts"] and "speed" in learner.figures()["learning"]["text"]


def test_a_diverged_learner_starts_again_and_bad_rows_teach_nothing():
    life, records = life_of(bent_knee)
    life.live(300)
    learner, rows, told = life.learner, np.array([each.experience for each in records[150:]]), []
    rows[::40, 0], rows[7::40, FLAGS], rows[7::40, 1] = np.nan, Flag.INVALID, 1e9
    learner.recovery.body.network.weights[:] = np.nan
    for row in rows:
        learner.observe(row)
        told += [kind for _ in range(learner.due()) for kind, _ in learner.work().events]
        assert np.isfinite(learner.weights().flat).all()
    assert told.count("learner_rolled_back") == 1 and learner.recovery.trainer.residual.steps


def test_updates_at_any_pace_are_repeated_bit_for_bit_from_a_checkpoint():
    life, records = life_of(bent_knee)
    life.live(500)
    first, second = (make_learner(life.profile, life.bundle, life.method, 0) for _ in range(2))
    for record in records:
        second.observe(record.experience)
    for number, visible in enumerate(np.cumsum(np.random.default_rng(0).integers(1, 20, 45)).tolist()):
        for record in records[first.rows : visible]:
            first.observe(record.experience)
        if number == 25:
            second.thaw(first.freeze())
        stats = first.update(first.rows)
        assert number < 25 or second.update(first.rows) == stats
    assert same(first.freeze(), second.freeze()) and first.weights().flat.any()
    assert first.figures() == second.figures()


def test_its_log_replays_exactly_and_restores_all_that_was_learned(tmp_path):
    life, _ = life_of(bent_knee)
    Launch(life, "toy", None).live(400, tmp_path / "life.mcap")
    log = Log(tmp_path / "life.mcap")
    result = Replay(log).run()
    assert result["reproduced"] and result["learner_updates"] == life.learner.updates > 50
    assert same(restore(log).learner.freeze(), life.learner.freeze())
    assert "kept" in [note.message["state"] for note in log.notes("/learning")]


def test_each_bundle_says_how_it_adapts():
    profile = life_of()[0].profile
    assert "imagining" in means_of(profile, fitted(True), MODES["adapt"]).text
    assert means_of(load_profile("rover"), load_bundle("rover"), MODES["adapt"])[:2] == (None, True)
    earlier = fitted(True).as_it_was(dict.fromkeys(fitted(True).hashes.keys() - {"imagination.npz"}))
    assert "gain and bias" in means_of(profile, earlier, MODES["adapt"]).text
    rewards, frozen = (lived(500, bent_knee, mode=mode, bundle=earlier)[0] for mode in ("adapt", "frozen"))
    assert rewards[300:].mean() > frozen[300:].mean() + 0.1


@pytest.mark.parametrize(
    ("gain", "finding"), [(0.5, Finding.BETTER), (0, Finding.UNSURE), (-0.5, Finding.WORSE)]
)
def test_the_trial_tells_a_gain_from_noise(gain, finding):
    trial = Trial()
    for tick in range(400):
        trial.add(-1 + gain * (tick >= 200) + 0.3 * (-1) ** (tick // 25), tick >= 200, 0.02)
    assert trial.find() == finding


@pytest.mark.parametrize(("bound", "cap"), [(3, 3), (100, 5)])
def test_a_calm_policy_is_capped_by_what_it_uses_only_where_the_bounds_are_nominal(bound, cap):
    env, bundle = Slider(), load_bundle(fitted(True).path)
    env.action_space, bundle.facts["action_reach"] = gymnasium.spaces.Box(-bound, bound, (3,)), 0.05
    assert env_profile(env, bundle).actuators["knee"].max_deviation == pytest.approx(cap)
