"""The tick's last stage: whatever asked for an action, it leaves here within the profile's limits."""

import math
from typing import NamedTuple

import numpy as np

from runtime.core.actuators import actuator_table
from runtime.core.arrays import F64, Array
from runtime.core.jit import tick_kernel
from runtime.core.stages import Moment, Override, Previous
from runtime.profile import Profile
from runtime.safety.protection import Protected


class Command(NamedTuple):
    action: F64
    override: Override


@tick_kernel
def limit(
    actuators: Array, asked: F64, before: F64, speed_share: float, dt_s: float, at_once: bool, command: F64
) -> bool:
    """Fill `command`, and say whether it differs from what was asked. A stop does not wait for the slew."""
    changed = False
    for index, actuator in enumerate(actuators):
        if speed_share == 0 or not math.isfinite(asked[index]):
            value = actuator.stop
        else:
            value = min(actuator.high, max(actuator.low, asked[index]))
            if speed_share < 1:
                value = actuator.stop + speed_share * (value - actuator.stop)
            if not at_once:
                step = actuator.slew_per_s * dt_s
                value = min(before[index] + step, max(before[index] - step, value))
        changed |= value != asked[index]
        command[index] = value
    return changed


class Limits:
    def __init__(self, profile: Profile) -> None:
        self._actuators = actuator_table(profile.actuators)

    def limit(self, moment: Moment, protected: Protected, previous: Previous) -> Command:
        action = np.empty(len(self._actuators))
        changed = limit(
            self._actuators,
            protected.action,
            previous.command,
            protected.speed_share,
            moment.dt_s,
            protected.at_once,
            action,
        )
        return Command(action, Override.LIMIT if changed and not protected.override else protected.override)
