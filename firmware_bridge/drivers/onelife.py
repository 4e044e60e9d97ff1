"""The driver for our own firmware: claim a session, arm it, then drive."""

import random
from collections.abc import Sequence

from firmware_bridge import frames
from firmware_bridge.drivers.base import Driver, Report


class OnelifeDriver(Driver):
    emulator = "firmware_bridge.emulators.onelife:OnelifeEmulator"
    valid_channels = range(1, frames.CHANNELS + 1)
    timeout_s = frames.WATCHDOG_S
    confirms_timeout = True

    def __init__(self, channels: Sequence[int]) -> None:
        super().__init__(channels)
        self._slots = [channel - 1 for channel in channels]
        self._idle = [frames.UNUSED] * frames.CHANNELS
        self._session = random.SystemRandom().randrange(1, 1 << 16)
        self._sequence = 0
        self._claimed = self._was_reset = False
        self._rejected = 0
        self.restart()

    def restart(self) -> None:
        self._deframer = frames.Deframer()
        self._quote_us: int | None = None
        self._armed = False

    def receive(self, data: bytes, now_s: float) -> Report | None:
        report = None
        for payload in self._deframer.feed(data):
            if payload is None:
                self.damaged += self._quote_us is not None  # Opening the port may cut a frame in two.
            elif payload[0] != frames.VERSION or len(payload) != frames.TELEMETRY.size:
                self.problem = "its firmware speaks another protocol version; run onelife flash --firmware"
            else:
                report = self._read(payload)
        if report:
            self._was_reset = False
        return report

    def _read(self, payload: bytearray) -> Report | None:
        _, flags, session, rejected, self._quote_us, left, right = frames.TELEMETRY.unpack(payload)
        ours = session == self._session
        if ours and self._claimed:
            self.damaged += (rejected - self._rejected) & 0xFFFF
        self._was_reset |= self._claimed and session == 0
        self._claimed, self._rejected = ours, rejected
        self._armed = ours and bool(flags & frames.ARMED)
        if not ours:
            busy = flags & frames.ARMED
            self.problem = "another program has armed it" if busy else "it talks but does not listen"
            return None
        self.problem = ""
        counts = (left, right, 0, 0)
        return Report(
            self._armed,
            [counts[slot] for slot in self._slots],
            self._quote_us,
            bool(flags & frames.ESTOP),
            self._was_reset,
            bool(flags & frames.TIMED_OUT),
        )

    def transmit(self, values: Sequence[float] | None, now_s: float) -> bytes:
        if self._quote_us is None:
            return b""  # A bootloader may be listening, and would take our bytes for an upload.
        if not self._claimed:
            return self._frame(frames.CLAIM, self._idle)
        if values is None:
            return self.halt() if self._armed else b""
        scaled = self._idle.copy()
        if values is not self.at_rest:  # Arming must not swing a servo to its centre.
            for place, slot in enumerate(self._slots):
                scaled[slot] = round(values[place] * frames.FULL_SCALE)
        arming = b"" if self._armed else self._frame(frames.ARM, self._idle)
        return arming + self._frame(frames.DRIVE, scaled)

    def halt(self) -> bytes:
        # Twice, so that one damaged frame does not leave the stop to the watchdog.
        return self._frame(frames.STOP, self._idle) * 2 if self._claimed else b""

    def _frame(self, kind: int, scaled: Sequence[int]) -> bytes:
        self._sequence = (self._sequence + 1) & 0xFFFF
        quote_us = self._quote_us or 0
        return frames.encode(frames.COMMAND.pack(kind, self._session, self._sequence, quote_us, *scaled))
