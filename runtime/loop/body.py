"""What a life needs of the thing that it drives: a robot, a simulated one, or a Gymnasium environment."""

from collections import deque
from typing import Any, Protocol

from runtime.core.arrays import F64
from runtime.core.readings import Layout, Readings


class Body(Protocol):
    """One whose `drive` steps a simulator sets `steps_world = True`, so that this is not timed as work."""

    layout: Layout
    events: deque[tuple[str, str]]  # kind and text, from any thread; the life moves them to the log

    def start(self) -> None:
        """Begin to sense. It moves nothing, and raises `DeviceError` for a device that is absent."""

    def read(self, now_s: float) -> Readings:
        """The newest readings. It never waits for a device."""

    def arm(self) -> None:
        """Let `drive` move the motors, or raise `DeviceError`."""

    def drive(self, command: F64) -> None:
        """Send one command, in actuator units."""

    def stop(self) -> None:
        """Send the stop action. It is safe at any time, armed or not, and never raises."""

    def close(self) -> None: ...

    def outcome(self, found: bool) -> str | None:
        """How the life has ended, or None. `found` is the robot's own belief that it has finished."""

    def truth(self) -> dict[str, Any] | None:
        """A simulator's true `pose` and `health`, for views and logs. The tick never sees it."""

    def drawing(self) -> dict[str, Any] | None:
        """A simulator's map, for views and logs."""

    def figures(self) -> dict[str, Any]:
        """What this body adds to the life's summary."""
