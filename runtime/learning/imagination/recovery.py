"""One recovery from a change in the body: when to learn, how boldly, and what to keep.

The discriminator starts and ends it. Pain takes a change back, and its modulator makes the next more wary.
Pleasure, a measured gain, commits a change, and its modulator lets the learner settle and rest.
"""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from runtime.core.arrays import F32, I64, Frozen
from runtime.core.method import Method
from runtime.core.state import Composite, Fields
from runtime.learning import account
from runtime.learning.experience import CORRECTED, PAIN, PAIN_MODULATOR
from runtime.learning.imagination.correction import Learned, residual_caps
from runtime.learning.imagination.diagnosis import changed_parts
from runtime.learning.imagination.healthy import Healthy
from runtime.learning.imagination.history import BATCH, History
from runtime.learning.imagination.refitting import FITTED_STEPS, BodyRefitter
from runtime.learning.imagination.regime import regime_of
from runtime.learning.imagination.rollout import HORIZON
from runtime.learning.imagination.training import LEAST_TILT, CorrectionTrainer, Stance
from runtime.learning.learner import MOST_LAG_ROWS
from runtime.learning.networks.smooth import RUNS
from runtime.learning.trial import BLOCK_S, PROBE_S, Finding, Trial
from runtime.profile import Profile

WINDOW_ROWS, RECENT_ROWS, RECENT_RUNS = 1500, 150, 8
ROUND_S, USUAL_WEIGHTS = 0.1, 45_000  # A body model with more weights than that has its rounds less often.
CORRECTION_STEPS = 2
LEAST_ROWS = 35  # before the first correction is imagined
MILD = 0.04  # A loss smaller than this, in standard deviations of the reward, is left alone.
FALL_COST_S = 3.0  # A fall costs as much as a loss of one standard deviation for this long.
STUMBLE = 0.15  # of pain
HEALED_S, NAMING_S = 1.5, 0.6
RELAPSE_S = 20.0  # A change that comes back so soon only shows at times, and must then stay away this long.
EPISODIC = 6.0
IDLING = 3.0  # rounds left out for each that is done, while a change does not matter
STEADY_S = 1.5  # upright, before a body that has fallen is corrected
RISKED = 0.7  # With no pushes to go on, a leaning body is only trimmed for a smaller loss than this.
FRESH_ROWS, BETTER_FIT = 10, 0.7
EXPLAINED = 1.5  # Errors above so many times the healthy model's must be outweighed by the loss.

# What holds the correction nearer to nothing: a full pain modulator, few rows, a loss that is less than
# severe, and a model whose errors are more than so many times the healthy one's.
WARY, EARLY_ROWS, SEVERE, UNEXPLAINED = 3.0, 400, 0.55, 1.7


class Stage(IntEnum):
    WATCHING = 0
    MEASURING = 1  # The body has changed, and what that costs is not yet known to matter.
    CORRECTING = 2


@dataclass
class Progress(Fields):
    stage: Stage = Stage.WATCHING
    onset: int = 0  # the row at which the change was found
    trained_at: int = 0  # the row of the last round
    score: float = 0.0  # the discriminator's usual one since the onset
    quiet_s: float = 0.0  # for which the discriminator has found nothing
    healed_at: int = 0  # the row at which the last change seemed to end
    relapsed: bool = False
    pleasure_modulator: float = 0.0
    wariness: float = 1.0  # It grows with each change that is taken back.
    unexplained: float = 1.0  # the life's model's error, against the healthy one's on the healthy body
    ache: float = 0.0  # the worst lasting loss
    lean: float = 0.0  # the usual one since the onset, in radians, if the bundle had no pushes
    stumbling: bool = False
    has_fallen: bool = False  # with no correction
    told: float = -1.0  # the share won back that the user last heard of


class Recovery(Composite):
    PARTS = ("progress", "trial", "body", "trainer")

    def __init__(self, profile: Profile, healthy: Healthy, method: Method, seed: int) -> None:
        self._healthy, self._method, self._period_s = healthy, method, profile.period_s
        self._names, self._seed = list(profile.actuators), seed
        self.history = History(healthy, profile.rate_hz, WINDOW_ROWS + MOST_LAG_ROWS)
        self.progress, self.trial, self.body = Progress(), Trial(), BodyRefitter(healthy)
        if not len(healthy.space.command):  # Its outcome swings with each episode's phase, for many blocks.
            self.trial.least_spread += EPISODIC * healthy.number("block_spread")
        caps = residual_caps(healthy, list(profile.actuators.values()))
        self.trainer = CorrectionTrainer(healthy, self.body.network, caps, seed)
        self._blank = super().freeze()
        size = max(1.0, len(self.body.network.weights) / USUAL_WEIGHTS)
        self.round_rows = max(BATCH, ROUND_S * profile.rate_hz) * size / profile.learning.effort
        self._regime = regime_of(healthy)
        self.news: list[account.News] = []
        self.rehearse()

    def freeze(self) -> Frozen:
        """While it only watches, its networks are as they began, and a log need not hold them."""
        if self.progress.stage == Stage.WATCHING:
            return {f"progress.{key}": value for key, value in self.progress.freeze().items()}
        return super().freeze()

    def thaw(self, frozen: Frozen) -> None:
        super().thaw({**self._blank, **frozen})

    def rehearse(self) -> None:
        """Do one round on rows of no meaning, which loads every kernel, and forget it."""
        self._round(np.random.default_rng(0), np.zeros(1, int), np.zeros(1, int), 0.0)
        self.thaw(self._blank)

    @property
    def correcting(self) -> bool:
        return self.progress.stage == Stage.CORRECTING and not self.trial.off_s

    @property
    def won_back(self) -> float | None:
        trial = self.trial
        lost = -float(np.mean(trial.without)) if trial.without and trial.using else 0.0
        return min(1.0, max(0.0, trial.gain / lost)) if lost > 0 else None

    def is_due(self, rows: int, newest: F32) -> bool:
        if self.progress.stage != Stage.WATCHING:
            return not rows % BATCH or (newest.item(PAIN) >= STUMBLE and not self.progress.stumbling)
        return not rows % BATCH and self._is_strange(rows - 1)

    def write(self, learned: Learned) -> None:
        now = self.progress
        learned.noise[:] = self._regime.noise * (1 - now.pleasure_modulator) * min(1.0, now.ache / SEVERE)
        learned.trim[:], learned.residual[:] = self.trainer.in_use(self._inverse())
        if now.lean > LEAST_TILT and now.ache < RISKED:
            learned.noise[:] = learned.residual[:] = 0

    def follow(self, number: int, row: F32, fell: bool) -> None:
        """Account for one row that the history holds."""
        now, at = self.progress, number % self.history.capacity
        if now.stage == Stage.WATCHING:
            if not self._is_strange(number):
                return
            now.stage, now.onset, now.trained_at = Stage.MEASURING, number, number
            now.relapsed = now.healed_at > 0 and (number - now.healed_at) * self._period_s < RELAPSE_S
        fall = fell * self._method.pain * FALL_COST_S / self._period_s
        corrected = bool(row.item(CORRECTED))
        if self.history.age[at] and self.trial.add(
            self.history.outcome[at] - fall, corrected, self._period_s
        ):
            self._weigh_block()
        if fall:
            self.trial.close_block(self._period_s)
            if self.correcting and not now.has_fallen:
                self.trial.rest()  # A fall counts twice toward the wait.
                self._take_back("the robot fell")
            now.has_fallen |= not corrected
        if number - now.onset == round(NAMING_S / self._period_s):
            errors = self.history.healthy_errors(np.arange(now.onset - 2 * BATCH, number))
            self.news.append(
                account.changed(now.onset * self._period_s, changed_parts(self._healthy, errors, self._names))
            )
        if self._method.discriminator:
            self._look_for_healing(number, self.history.score[at])

    def feel(self, row: F32) -> None:
        """A stumble takes back all that has not been seen to help."""
        now, hurt = self.progress, row.item(PAIN) >= STUMBLE
        if hurt and not now.stumbling and self.correcting:
            self.trainer.revert()
            self.news.append(account.taken_back("the newest change", "the robot stumbled"))
        now.stumbling = hurt or (now.stumbling and row.item(PAIN) > 0)

    def learn(self, end: int, newest: F32, update: int) -> dict[str, float]:
        """At most one round of training, on the rows before `end`."""
        now, history = self.progress, self.history
        if now.stage == Stage.WATCHING or self._healthy.is_speed_blind:
            return {}
        if now.stage == Stage.MEASURING and self._matters() and self._is_explained() and self._is_steady(end):
            now.stage = Stage.CORRECTING
            self.news.append(account.trying())
        elif now.stage == Stage.CORRECTING and not self._is_explained(slack=0.4):
            now.stage = Stage.MEASURING
            self.news.append(account.taken_back("the correction", "the robot's model cannot follow it"))
        idle = now.stage == Stage.MEASURING and (end - now.onset) * self._period_s > 3
        settled = self._regime.resting * now.pleasure_modulator * (self.won_back or 0)
        gap = self.round_rows * (1 + max(IDLING * idle, settled))
        first = max(now.onset, end - WINDOW_ROWS)
        short = history.starts(first, end, FITTED_STEPS)
        if end - now.trained_at < gap or len(short) < BATCH:
            return {}
        if (
            self._method.discriminator
            and not now.relapsed
            and self._fits_healthy_better(short[-FRESH_ROWS:] + FITTED_STEPS)
        ):
            self.trial.off_s = max(self.trial.off_s, PROBE_S * (now.stage == Stage.CORRECTING))
        now.ache = max(now.ache, -float(np.median(self.trial.without + self.trial.using or [0.0])))
        if not self._healthy.number("pushed"):
            self._steer_by_measures(first, end)
        rounds, now.trained_at = max(1, round(BATCH / gap)), end
        long = history.starts(first, end, HORIZON) if end - now.onset >= LEAST_ROWS else short[:0]
        rng = np.random.default_rng([self._seed % 2**64, update])
        for _ in range(rounds):
            self._round(rng, short, long, newest.item(PAIN_MODULATOR))
        return {"unexplained": now.unexplained, "gain": self.trial.gain}

    def start_again(self) -> None:
        """After a divergence. What was measured still holds."""
        trial, stage, onset = self.trial.freeze(), self.progress.stage, self.progress.onset
        self.thaw(self._blank)
        self.trial.thaw(trial)
        self.progress.stage, self.progress.onset = min(stage, Stage.MEASURING), onset

    def _steer_by_measures(self, first: int, end: int) -> None:
        """Where the model cannot be trusted for the trim, or to foresee a topple."""
        now, healthy = self.progress, self._healthy
        frames = self.history.frames[np.arange(first, end) % self.history.capacity]
        now.lean = float(np.linalg.norm(frames[:, healthy.gravity].mean(axis=0) * healthy.lean_gain))
        if self.correcting and not now.stumbling:
            fresh = frames[max(0, now.trained_at - first) :]
            self.trainer.integrate(fresh, len(fresh) * self._period_s)

    def _round(self, rng: np.random.Generator, short: I64, long: I64, pain_modulator: float) -> None:
        def draw(starts: I64) -> I64:
            return np.r_[
                rng.choice(starts, RUNS - RECENT_RUNS), rng.choice(starts[-RECENT_ROWS:], RECENT_RUNS)
            ]

        now, frames = self.progress, self.history.frames
        for _ in range(self._regime.body_steps):
            self.body.step(frames, draw(short)[None], self._regime.body_rate)
        if now.stumbling or not len(long):
            return
        stance, inverse = self._stance(len(long), pain_modulator), self._inverse()
        for _ in range(CORRECTION_STEPS):
            missed = self.trainer.step(frames, draw(long), stance, inverse, rng)
            now.unexplained += max(0.05, 1 / self.trainer.residual.steps) * (missed - now.unexplained)

    def _stance(self, runs: int, pain_modulator: float) -> Stance:
        """Bolder with more to win back, with more rows to go on, and where the model explains them."""
        now, hurts = self.progress, self._method.pain
        doubt = max(1.0, now.unexplained / UNEXPLAINED) ** 2
        wary = now.wariness * (1 + WARY * pain_modulator)
        mild = SEVERE / min(SEVERE, max(now.ache, SEVERE / 4)) if hurts else 1.0
        rate = self._regime.correction_rate * (1 - 0.6 * now.pleasure_modulator)
        return Stance(rate, doubt * wary * mild * (1 + EARLY_ROWS / runs), 1 / doubt / mild**2, hurts * wary)

    def _inverse(self) -> F32:
        return self.body.inverse() / np.float32(self.progress.wariness)

    def _is_explained(self, slack: float = 0.0) -> bool:
        """What the model cannot follow, such as sliding feet, is risked only for a large and lasting loss."""
        blocks = sorted(self.trial.without or [0.0])
        loss = -blocks[3 * len(blocks) // 4] if len(blocks) >= 4 else min(-blocks[len(blocks) // 2], SEVERE)
        return not len(self._healthy.gravity) or self.progress.unexplained < EXPLAINED + max(0, loss) + slack

    def _is_strange(self, number: int) -> bool:
        at = number % self.history.capacity
        return bool(self.history.age[at] and (self.history.score[at] > 1 or not self._method.discriminator))

    def _fits_healthy_better(self, ends: I64) -> bool:
        """Than the life's own model, which has not yet been fitted to these steps."""
        space, history = self._healthy.space, self.history
        before, after = (history.frames[(ends - back) % history.capacity] for back in (1, 0))
        own = space.changes(before, after) - self.body.network.predict(before[:, : space.sent.stop])
        return bool(np.abs(history.healthy_errors(ends)).mean() < BETTER_FIT * np.abs(own).mean())

    def _is_steady(self, end: int) -> bool:
        """A body that cannot stay up long enough for a change to be judged is left to its policy."""
        now, upright_s = self.progress, self.history.age[(end - 1) % self.history.capacity] * self._period_s
        return (
            self.trainer.residual.steps > 0 and not now.stumbling and upright_s >= STEADY_S * now.has_fallen
        )

    def _matters(self) -> bool:
        blocks = self.trial.without
        if not self._method.discriminator:
            return True
        chance = 1.5 * self._healthy.number("block_spread") / max(1, len(blocks)) ** 0.5
        return bool(blocks) and float(np.mean(blocks)) < -MILD - chance

    def _weigh_block(self) -> None:
        now, trial, finding = self.progress, self.trial, self.trial.find()
        if finding == Finding.WORSE:
            self._take_back("the robot did better without it")
            return
        if self._method.pleasure and self._method.pleasure_modulator:
            step = BLOCK_S / self._regime.settle_s * (1 if finding == Finding.BETTER else 0.5)
            now.pleasure_modulator = min(1.0, now.pleasure_modulator + step)
        if finding == Finding.UNSURE:
            trial.doubt(2 if trial.gain < 0 else 1)
            return
        trial.doubt(0.7 * trial.needs_baseline)
        if self._method.pleasure and not now.stumbling and trial.using[-1] >= np.mean(trial.without):
            self.trainer.commit()
            if (won := self.won_back) is not None and (now.told < 0 or won >= now.told + 0.2):
                now.told = won
                self.news.append(account.kept(won))

    def _take_back(self, why: str) -> None:
        self.trainer.clear()
        self.trial.rest()
        self.progress.wariness, self.progress.told = 2 * self.progress.wariness, -1.0
        self.news.append(account.taken_back("the correction", why))

    def _look_for_healing(self, number: int, score: float) -> None:
        """A correction strays from the healthy runs too, so a falling score is tested without it."""
        now, trial = self.progress, self.trial
        now.score += (score - now.score) * self._period_s / 3
        if score < max(1.0, 0.5 * now.score) and now.stage == Stage.CORRECTING and not now.relapsed:
            trial.off_s = max(trial.off_s, BLOCK_S)
        now.quiet_s = now.quiet_s + self._period_s if score < 0.85 else 0.0
        if now.quiet_s > (RELAPSE_S if now.relapsed else HEALED_S):
            self.news.append(account.healed(number * self._period_s))
            self.thaw(self._blank)
            now.healed_at = number
