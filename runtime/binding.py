"""A kernel bound once to the arrays that it works on, so that a call from Python costs about 0.1 µs.

An ordinary call finds the type of each array and unpacks it, which takes longer than most of our kernels run.
"""

import functools
import inspect
import struct
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, TypeVar

import numba
import numpy as np
from numba import types
from numba.core.typing.templates import AttributeTemplate
from numba.extending import NativeValue, infer_getattr, lower_getattr_generic, models, register_model, unbox

Parts = TypeVar("Parts", bound=tuple[Any, ...])
Numbers = ParamSpec("Numbers")
Result = TypeVar("Result")

_NUMBERS = {bool: types.boolean, int: types.int64, float: types.float64}


class _Pinned(types.Type):
    """The address of a named tuple in numba's own layout. A kernel reads it as it would the tuple."""

    def __init__(self, parts: Any) -> None:
        self.parts = parts
        super().__init__(f"pinned {parts}")

    @property
    def key(self) -> Any:
        return self.parts

    @property
    def mangling_args(self) -> tuple[str, tuple[Any, ...]]:
        return "pinned", (self.parts,)


@register_model(_Pinned)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Pinned) -> None:
        super().__init__(manager, kind, manager.lookup(kind.parts).get_value_type().as_pointer())


@unbox(_Pinned)
def _unbox(kind: _Pinned, address: Any, call: Any) -> Any:
    pointer = call.pyapi.long_as_voidptr(address)
    return NativeValue(call.builder.bitcast(pointer, call.context.get_value_type(kind)))


@infer_getattr
class _Fields(AttributeTemplate):
    key = _Pinned

    def generic_resolve(self, kind: _Pinned, name: str) -> Any:
        return dict(zip(kind.parts.fields, kind.parts, strict=True)).get(name)


@lower_getattr_generic(_Pinned)
def _load(context: Any, builder: Any, kind: _Pinned, pointer: Any, name: str) -> Any:
    place = [context.get_constant(types.int32, index) for index in (0, kind.parts.fields.index(name))]
    return builder.load(builder.gep(pointer, place))


def _laid_out(value: Any) -> bytes:
    """Every field takes eight bytes, so nothing is padded. Arrays have no owner, so no count is kept."""
    if isinstance(value, tuple):
        return b"".join(map(_laid_out, value))
    if isinstance(value, np.ndarray):
        words = (0, 0, value.size, value.itemsize, value.ctypes.data, *value.shape, *value.strides)
        return struct.pack(f"{len(words)}q", *words)
    return struct.pack({int: "q", float: "d"}[type(value)], value)


def bind(kernel: Callable[Concatenate[Parts, Numbers], Result], parts: Parts) -> Callable[Numbers, Result]:
    """Compile `kernel`, and fix its first argument: a named tuple of arrays, ints, floats and such tuples.

    Its other arguments are annotated as bool, int or float. It sees whatever is later written to the arrays.
    """
    _, *others = inspect.signature(kernel).parameters.values()
    kinds = (_Pinned(numba.typeof(parts)), *(_NUMBERS[each.annotation] for each in others))
    memory = np.frombuffer(_laid_out(parts), np.int64).copy()
    call = functools.partial(kernel.compile(kinds), memory.ctypes.data)  # type: ignore[attr-defined]
    vars(call)["owns"] = (memory, parts)
    return call
