"""Writes the small ONNX graphs that we make ourselves, on a robot that has no onnx package.

Field numbers are those of onnx.proto.
"""

import struct
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

# Old enough for onnxruntime 1.23, the newest on JetPack 6.
IR_VERSION = 8
OPSET = 17

ELEMENT_TYPES = {"float32": 1, "uint8": 2, "int64": 7}

Attribute = int | float | Sequence[int]


def _varint(number: int) -> bytes:
    number &= (1 << 64) - 1
    encoded = bytearray()
    while number > 0x7F:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*encoded, number])


def _message(*fields: tuple[int, int | float | str | bytes]) -> bytes:
    parts = []
    for number, value in fields:
        if isinstance(value, float):
            parts += [_varint(number << 3 | 5), struct.pack("<f", value)]
        elif isinstance(value, str | bytes):
            data = value.encode() if isinstance(value, str) else value
            parts += [_varint(number << 3 | 2), _varint(len(data)), data]
        else:
            parts += [_varint(number << 3), _varint(int(value))]
    return b"".join(parts)


def _value_info(name: str, shape: Sequence[int | None], dtype: DTypeLike) -> bytes:
    axes = [(1, _message((2, "batch") if size is None else (1, size))) for size in shape]
    tensor = _message((1, ELEMENT_TYPES[np.dtype(dtype).name]), (2, _message(*axes)))
    return _message((1, name), (2, _message((1, tensor))))


def _attribute(name: str, value: Attribute) -> bytes:
    if isinstance(value, float):
        return _message((1, name), (2, value), (20, 1))
    if isinstance(value, int):
        return _message((1, name), (3, value), (20, 2))
    return _message((1, name), *((8, item) for item in value), (20, 7))


class Graph:
    """A graph under construction. A tensor is its name; an array given in its place becomes a constant."""

    def __init__(self, prefix: str = "t") -> None:
        self._prefix = prefix
        self._fields: list[tuple[int, bytes]] = []

    def input(self, name: str, shape: Sequence[int | None], dtype: DTypeLike = np.float32) -> str:
        """`None` in a shape is a batch axis of any size."""
        self._fields.append((11, _value_info(name, shape, dtype)))
        return name

    def constant(self, value: ArrayLike) -> str:
        """Integers become int64, for shapes and indices, and everything else float32."""
        array = np.asarray(value)
        array = array.astype("<i8" if array.dtype.kind in "iu" else "<f4")
        name, element = self._new_name(), ELEMENT_TYPES[array.dtype.name]
        axes = [(1, size) for size in array.shape]
        self._fields.append((5, _message(*axes, (2, element), (8, name), (9, array.tobytes()))))
        return name

    def op(self, kind: str, *inputs: str | ArrayLike, name: str = "", **attributes: Attribute) -> str:
        """Add an ONNX operator that has one output."""
        sources = [(1, item if isinstance(item, str) else self.constant(item)) for item in inputs]
        name = name or self._new_name()
        settings = [(5, _attribute(key, value)) for key, value in attributes.items()]
        self._fields.append((1, _message(*sources, (2, name), (4, kind), *settings)))
        return name

    def dense(self, x: str, layers: Sequence[tuple[str | ArrayLike, str | ArrayLike]]) -> str:
        """Layers of (weights [in, out], bias [out]), with ReLU after all but the last."""
        for number, (weights, bias) in enumerate(layers):
            x = self.op("Gemm", self.op("Relu", x) if number else x, weights, bias)
        return x

    def clip(self, x: str, low: str | ArrayLike, high: str | ArrayLike) -> str:
        """Unlike ONNX's Clip, this takes a bound for each element, and is the same in every opset."""
        return self.op("Min", self.op("Max", x, low), high)

    def output(self, name: str, tensor: str, shape: Sequence[int | None]) -> None:
        if tensor != name:
            self.op("Identity", tensor, name=name)
        self._fields.append((12, _value_info(name, shape, np.float32)))

    def to_bytes(self) -> bytes:
        graph = _message((2, "onelife"), *self._fields)
        return _message((1, IR_VERSION), (2, "onelife"), (7, graph), (8, _message((1, ""), (2, OPSET))))

    def _new_name(self) -> str:
        return f"{self._prefix}{len(self._fields)}"
