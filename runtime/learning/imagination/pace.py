"""How fast this computer can learn, and what recovery that gives."""

import time
from typing import NamedTuple

import numpy as np

from runtime.core.method import Method
from runtime.learning.imagination.recovery import Recovery
from runtime.learning.means import means_of
from runtime.models.bundle import Bundle
from runtime.profile import Profile

MEASURING_S = 0.3
MOST_OF_A_CORE = 0.8
# From `python -m benchmarks.effort`: the share of four faults of Go1 won back after 30 s.
EFFORTS, WON_BACK = (0.0, 0.06, 0.12, 0.25, 0.5, 1.0), (0.0, 0.68, 0.82, 0.86, 0.9, 0.91)


class Pace(NamedTuple):
    rounds_per_s: float  # with a core to itself
    core_share: float  # that the profile's effort asks for
    effort: float  # that it can keep up
    won_back: float  # by Go1, at that effort


def measure_pace(profile: Profile, bundle: Bundle, method: Method) -> Pace | None:
    """None for a bundle that does not imagine, whose learning costs next to nothing."""
    healthy = means_of(profile, bundle, method).healthy
    if healthy is None:
        return None
    recovery, rounds, began_s = Recovery(profile, healthy, method, 0), 0, time.process_time()
    while (spent_s := time.process_time() - began_s) < MEASURING_S:
        recovery.rehearse()
        rounds += 1
    core_share = spent_s / rounds * profile.rate_hz / recovery.round_rows
    effort = profile.learning.effort * min(1.0, MOST_OF_A_CORE / core_share)
    return Pace(rounds / spent_s, core_share, effort, float(np.interp(effort, EFFORTS, WON_BACK)))
