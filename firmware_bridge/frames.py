"""The onelife wire protocol. firmware/onelife_bridge/protocol.h is the other end of it.

A frame is a zero byte, the COBS encoding of a payload and its CRC-32, and another zero byte.
"""

import struct
from zlib import crc32

VERSION = 1
WATCHDOG_S = 0.120
FRESH_S = 0.250  # A command quotes the controller's clock, and is stale once that quote is this old.
TELEMETRY_PERIOD_S = 0.010
SLEW_PER_S = 10.0

MOTORS = 2
CHANNELS = 4  # The motors, then two servos.
FULL_SCALE = 32767
UNUSED = -32768  # A motor rests, and a servo gets no pulses.

# kind, session, sequence, quoted clock in microseconds, one value a channel
COMMAND = struct.Struct("<BHHI4h")
CLAIM, ARM, DRIVE, STOP = 1, 2, 3, 4

# version, flags, session, rejected frames, clock in microseconds, one count a motor
TELEMETRY = struct.Struct("<BBHHI2I")
ARMED, ESTOP, TIMED_OUT = 1, 2, 4

_CRC_RESIDUE = 0x2144DF1C  # The CRC-32 of any message followed by its own CRC-32.
_MAX_FRAME = 64
_CODES = [
    bytes([length + 1]) for length in range(254)
]  # COBS: what precedes a run of bytes that are not zero


def encode(payload: bytes) -> bytes:
    frame = b"\0"
    for run in (payload + crc32(payload).to_bytes(4, "little")).split(b"\0"):
        frame += _CODES[len(run)] + run
    return frame + b"\0"


def intact(frame: bytearray) -> bool:
    return crc32(frame) == _CRC_RESIDUE


def decode(encoded: bytes) -> bytearray | None:
    """The payload of the bytes between two zeros, or None if they are damaged."""
    frame = bytearray(encoded)
    at, end = 0, len(frame)
    while at < end:
        step = frame[at]
        frame[at] = 0
        at += step
    del frame[0]
    return frame[:-4] if at == end and end > 5 and intact(frame) else None


class Deframer:
    """Cuts a byte stream into payloads. A damaged frame comes out as None."""

    def __init__(self) -> None:
        self._partial = b""

    def feed(self, data: bytes) -> list[bytearray | None]:
        *whole, partial = (self._partial + data).split(b"\0")
        self._partial = partial[:_MAX_FRAME]
        return [decode(frame) for frame in whole if frame]
