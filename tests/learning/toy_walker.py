"""A small body that follows a commanded speed, perhaps with a fault, and a bundle fitted to it."""

import functools
import tempfile
from pathlib import Path

import gymnasium
import numpy as np

from runtime.ground.pack.command import pack_policy
from runtime.learning.fitting.bundle import fit_bundle
from runtime.learning.prior import Prior
from runtime.loop.clock import VirtualClock
from runtime.loop.life import Life
from runtime.loop.method import find_method
from runtime.models.bundle import load_bundle
from runtime.models.graph import Graph
from runtime.models.roles import Role, Roles
from runtime.sim.gym_body import GymBody, env_profile

FOLDER = tempfile.TemporaryDirectory()
ONSET = 100
# It sees three speeds and their three commands.
POLICY = np.vstack([-0.3 * np.eye(3), 1.3 * np.eye(3)]).astype(np.float32)


class Slider(gymnasium.Env):
    """Each speed follows its actuator with a lag. `answer` spoils the action from ONSET to `until`."""

    dt = 0.02
    action_space = gymnasium.spaces.Box(-1, 1, (3,), np.float32)
    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (6,), np.float32)

    def __init__(self, answer=None, until=10**9):
        self.answer, self.until, self.steps, self.rewards = answer, until, 0, []

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.speeds, self.command = np.zeros(3), np.zeros(3)
        return self._seen(), {}

    def step(self, action):
        if self.answer and ONSET <= self.steps < self.until:
            action = self.answer(action)
        self.speeds += 0.3 * (action - self.speeds)
        self.rewards.append(float(np.exp(-4 * np.sum((self.speeds - self.command) ** 2))))
        self.steps += 1
        if self.steps % 100 == 0:
            self.command = self.np_random.uniform(-0.3, 0.3, 3)
        return self._seen(), 0.0, False, False, {}

    def _seen(self):
        return np.r_[self.speeds + self.np_random.normal(0, 0.005, 3), self.command].astype(np.float32)


def rows(count, push, seed):
    env, random, taken = Slider(), np.random.default_rng(seed), []
    seen, _ = env.reset(seed=seed)
    for row in range(count):
        if row % 8 == 0:
            offset = random.normal(0, push, 3) * random.random()
        original = np.clip(seen @ POLICY, -1, 1)
        after = env.step(sent := np.clip(original + offset, -1, 1))[0]
        taken.append((seen, original, sent, env.rewards[-1], False, False))
        seen = after
    return Prior(*map(np.array, zip(*taken, strict=True)))


@functools.cache
def fitted(rewarded, push=0.5):
    graph, folder, none = Graph(), Path(tempfile.mkdtemp(dir=FOLDER.name)), np.zeros(0, int)
    graph.output("action", graph.dense(graph.input("seen", (1, 6)), [(POLICY, np.zeros(3))]), (1, 3))
    contract = {
        "inputs": {"seen": {"terms": [{"channel": "env.observation"}]}},
        "action": {"actuators": ["hip", "knee", "ankle"], "scale": 1, "low": -1, "high": 1},
    }
    carry = np.eye(10, 6) * [0, 0, 0, 1, 1, 1]
    kinds, three = np.repeat([Role.SENSED, Role.COMMAND], 3), np.arange(3)
    roles = Roles(kinds, carry, none, 1.0 * none, 1.0 * none, three, np.ones(3), np.zeros(3), three)
    prior, held_out = rows(6000, push, 0), rows(3000, 0, 1)
    prior.reward[:] *= rewarded
    bundle = pack_policy(graph.to_bytes(), folder, contract).with_arrays({"roles": roles.arrays()})
    fit_bundle(bundle, prior, held_out, 0, 50, raw=True, ask=lambda x: np.clip(x @ POLICY, -1, 1), steps=700)
    return load_bundle(folder)


def life_of(answer=None, until=10**9, mode="adapt", seed=0, bundle=None):
    """The life, and a list that gathers its records."""
    env, bundle, records = Slider(answer, until), bundle or fitted(True), []
    profile = env_profile(env, fitted(True))
    life = Life(profile, bundle, GymBody(env, seed), find_method(mode), seed, VirtualClock(profile.period_s))
    life.observers.append(records.append)
    return life, records


def bent_knee(action):
    return np.add(action, [0, 0.35, 0])
