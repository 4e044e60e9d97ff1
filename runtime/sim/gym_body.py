"""Any Gymnasium environment as a body, and the profile that goes with it."""

import math
import sys
from collections import deque
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from runtime.core.arrays import F64
from runtime.core.readings import Layout, Readings
from runtime.core.settings import validate
from runtime.errors import InputError, import_extra
from runtime.learning.fitting.rows import FIRST, REWARD, TERMINAL
from runtime.loop.clock import Clock, make_clock
from runtime.models.bundle import Bundle
from runtime.profile import Profile
from runtime.sim.legs.walk import is_walk_file, load_walk
from runtime.sim.tasks import TASKS, make_task

if TYPE_CHECKING:
    from runtime.sim.legs.rehearsal import Rehearsal

OBSERVATION, TILT = "env.observation", "body.tilt_deg"
DEFAULT_RATE_HZ = 20.0
DEVIATION, EXPLORATION = 1.0, 0.15  # in half-ranges of an actuator
NOMINAL_RANGE = 20.0  # A narrower one is a real limit, however little of it a calm policy uses.
KEPT_RETURNS = 1000
# What hurts a body that must stay upright, where no profile says.
BALANCE_HAZARDS = {
    "tilt": {"channel": TILT, "onset": 15, "full": 35, "severity": 0.8},
    "fall": {"channel": TERMINAL, "onset": 0, "full": 1},
}

gymnasium = import_extra("gymnasium", "ground")


def make_env(env_id: str, healthy: bool = True) -> Any:
    """A registered environment (`module:Name-v0` imports its module first), a task's training world, or a
    walk file. Only a walk file has faults of its own that `healthy` can leave out."""
    if is_walk_file(env_id):
        from runtime.sim.legs.env import WalkEnv

        walk = load_walk(env_id)
        return WalkEnv(walk.healthy() if healthy else walk)
    if env_id.lower() in TASKS:
        return make_task(env_id.lower(), deployed=False)
    known = {name.lower(): name for name in gymnasium.registry}
    env_id = known.get(env_id.lower(), env_id)
    if "mujoco" in str(getattr(gymnasium.registry.get(env_id), "entry_point", "")):
        # Left alone, MuJoCo warns on standard output and leaves a log file in the working folder.
        import_extra("mujoco", "train").set_mju_user_warning(lambda text: print(text, file=sys.stderr))
    try:
        env = gymnasium.make(env_id, disable_env_checker=True)
    except (gymnasium.error.Error, ImportError, ValueError) as error:
        raise InputError(f"cannot make the environment '{env_id}': {error}") from error
    action_bounds(env)
    if not env.observation_space.is_np_flattenable:
        raise InputError(f"{env_id}: its observation, {env.observation_space}, has no fixed size")
    return env


def action_bounds(env: Any) -> tuple[F64, F64]:
    space = env.action_space
    if isinstance(space, gymnasium.spaces.Discrete):
        return np.array([space.start], float), np.array([space.start + space.n - 1], float)
    if not isinstance(space, gymnasium.spaces.Box) or not space.is_bounded():
        raise InputError(
            f"the environment's actions are {space}; expected Discrete, or a Box with finite bounds"
        )
    return space.low.astype(float).ravel(), space.high.astype(float).ravel()


def actuator_names(env: Any) -> list[str]:
    numbered = [f"a{number}" for number in range(len(action_bounds(env)[0]))]
    names = list(getattr(env.unwrapped, "actuator_names", ()))
    return names if len(set(filter(None, names))) == len(numbered) else numbered


def env_rate_hz(env: Any) -> float:
    dt_s = getattr(env.unwrapped, "dt", None) or getattr(env.unwrapped, "tau", None)
    return min(max(1 / dt_s, 1.0), 1000.0) if isinstance(dt_s, float) else DEFAULT_RATE_HZ


def env_profile(env: Any, bundle: Bundle) -> Profile:
    """A profile with the environment's bounds, and the bundle's names for its actuators."""
    names, (low, high) = bundle.contract.manifest.action.actuators, action_bounds(env)
    if len(names) != len(low):
        raise bundle.misfit(f"the policy drives {len(names)} actuators, but the environment has {len(low)}")
    reach = bundle.facts.get("action_reach", 1.0) if (high - low).max() >= NOMINAL_RANGE else 1.0
    reach *= isinstance(env.action_space, gymnasium.spaces.Box)
    actuators = {
        name: {
            "min": least,
            "max": most,
            "stop": min(max(0.0, least), most),
            "max_deviation": reach * DEVIATION * (most - least) / 2,
            "max_exploration": reach * EXPLORATION * (most - least) / 2,
        }
        for name, least, most in zip(names, low.tolist(), high.tolist(), strict=True)
    }
    name = env.spec.id if env.spec else "environment"
    rate_hz = bundle.manifest.rate_hz or env_rate_hz(env)
    table = {"name": name, "board": "simulated", "rate_hz": rate_hz, "actuators": actuators}
    return validate(
        Profile, {**table, "hazards": BALANCE_HAZARDS if gravity_in_channels(bundle) else {}}, name
    )


def observation_channels(env: Any) -> dict[str, Any]:
    """The space of each channel: one for the whole observation, and one for each key of a Dict."""
    space = env.observation_space
    keyed = space.spaces if isinstance(space, gymnasium.spaces.Dict) else {}
    return {OBSERVATION: space, **{f"{OBSERVATION}.{key}": part for key, part in keyed.items()}}


class Gravity(NamedTuple):
    parts: list[tuple[str, int]]  # the channel and index of its x, y and z
    upright: float  # the sign of z in a body that stands


def gravity_in_channels(bundle: Bundle) -> Gravity | None:
    """Where the readings hold the gravity vector that fitting found among the policy's features."""
    contract, roles = bundle.contract, bundle.roles
    if roles is None or not len(roles.gravity) > 0 or roles.gravity.max() >= len(contract.observed):
        return None
    parts = []
    for column in contract.slots["column"][contract.observed[roles.gravity]].tolist():
        _, term, columns, _ = next(placed for placed in contract.terms if column < placed.columns.stop)
        index = column - columns.start
        parts.append((str(term.channel), term.take[index] if term.take else index))
    return Gravity(parts, -float(np.sign(roles.gravity_gain[-1] * term.scale[index % len(term.scale)])))


class GymBody:
    """Each `drive` is one step. An episode's last observation is read once; the `drive` after it resets.

    Whatever the environment puts in `info["sensors"]` becomes a channel of that name, for hazards to read.
    """

    steps_world = True

    def __init__(
        self, env: Any, seed: int, one_episode: bool = False, gravity: Gravity | None = None
    ) -> None:
        self.env, self._one_episode, self._gravity = env, one_episode, gravity
        self.events: deque[tuple[str, str]] = deque()
        self.total_reward = self._episode_reward = 0.0
        self.episode_returns: deque[float] = deque(maxlen=KEPT_RETURNS)
        self.ended = self._terminated = self._succeeded = False
        self.falls = 0  # episodes that the environment ended, other than in success
        self._bounds = action_bounds(env)
        self._discrete = isinstance(env.action_space, gymnasium.spaces.Discrete)
        observation, info = env.reset(seed=seed)
        sensors = {name: np.size(value) for name, value in info.get("sensors", {}).items()}
        spaces, tilt = observation_channels(env), {TILT: 1} if gravity else {}
        widths = {name: gymnasium.spaces.flatdim(space) for name, space in spaces.items()}
        self.layout = Layout({REWARD: 1, TERMINAL: 1, FIRST: 1, **widths, **sensors, **tilt})
        self._sensors, self._keyed = list(sensors), len(spaces) > 1
        self._take(observation, info, 0.0, first=True)

    def _take(self, observation: Any, info: dict[str, Any], reward: float, first: bool) -> None:
        # A Dict flattens key by key, so its keys' channels together repeat the whole.
        flat = gymnasium.spaces.flatten(self.env.observation_space, observation)
        sensed = (np.ravel(info.get("sensors", {}).get(name, self._missing(name))) for name in self._sensors)
        parts = [(reward, self._terminated, first), *[flat] * (1 + self._keyed), *sensed]
        self._values = np.concatenate([*parts, [0.0] * bool(self._gravity)], dtype=np.float64)
        if self._gravity:
            x, y, z = (self._values[self.layout.slices[name].start + at] for name, at in self._gravity.parts)
            self._values[-1] = math.degrees(math.atan2(math.hypot(x, y), self._gravity.upright * z))

    def _missing(self, channel: str) -> list[float]:
        return [math.nan] * self.layout.widths[channel]

    def read(self, now_s: float) -> Readings:
        return Readings(self._values, np.full(len(self.layout.index), now_s))

    def start(self) -> None:
        """It has no devices to start."""

    def arm(self) -> None:
        """An environment is always ready."""

    def reset(self, seed: int | None = None) -> None:
        self.ended = self._terminated = False
        observation, info = self.env.reset(seed=seed)
        self._take(observation, info, 0.0, first=True)

    def drive(self, command: F64) -> None:
        if self.ended:
            self.reset()
            return
        space, held = self.env.action_space, np.minimum(np.maximum(command, self._bounds[0]), self._bounds[1])
        action = round(held[0]) if self._discrete else held.astype(space.dtype).reshape(space.shape)
        observation, reward, terminated, truncated, info = self.env.step(action)
        self._terminated, self.ended = bool(terminated), bool(terminated or truncated)
        self._succeeded = bool(info.get("is_success"))
        self.falls += self._terminated and not self._succeeded
        self.total_reward += float(reward)
        self._episode_reward += float(reward)
        if self.ended:
            self.episode_returns.append(self._episode_reward)
            self._episode_reward = 0.0
        self._take(observation, info, float(reward), first=False)

    def stop(self) -> None:
        """An environment that is not stepped stands still."""

    def close(self) -> None:
        self.env.close()

    def outcome(self, found: bool) -> str | None:
        if not (self._one_episode and self.ended):
            return None
        return "rescued" if self._succeeded else "destroyed" if self._terminated else "timeout"

    def truth(self) -> None:
        return None

    def drawing(self) -> None:
        return None

    def figures(self) -> dict[str, Any]:
        return {
            "return": self.total_reward,
            "episode_returns": list(self.episode_returns),
            "falls": self.falls,
        }


def open_env(
    env_id: str, bundle: Bundle, seed: int, profile: Profile | None = None, healthy: bool = False
) -> tuple[Profile, GymBody]:
    """A body in which episodes follow one another, and its profile unless one is given."""
    env = make_env(env_id, healthy)
    derived = env_profile(env, bundle)
    if profile and (not profile.simulated or len(profile.actuators) != len(derived.actuators)):
        raise InputError(
            f'{profile.name}: a profile for {env_id} needs board = "simulated" '
            f"and {len(derived.actuators)} actuators"
        )
    return profile or derived, GymBody(env, seed, gravity=gravity_in_channels(bundle))


def open_body(
    env_id: str, bundle: Bundle, seed: int, profile: Profile | None, realtime: bool, healthy: bool = False
) -> tuple[Profile, "GymBody | Rehearsal", Clock]:
    """As `open_env`, except that a legged profile rehearses a walk file through its own drivers."""
    if not (profile and profile.legs and is_walk_file(env_id)):
        profile, body = open_env(env_id, bundle, seed, profile, healthy)
        return profile, body, make_clock(profile.period_s, realtime)
    from runtime.sim.legs.rehearsal import Rehearsal

    walk, clock = load_walk(env_id), make_clock(profile.period_s, realtime)
    return profile, Rehearsal(profile, walk.healthy() if healthy else walk, seed, clock), clock
