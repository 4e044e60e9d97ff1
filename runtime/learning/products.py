"""The two matrix products that training needs, in tiles whose sums stay in registers.

Activations have a row for each unit and a column for each sample, and registers run along the samples. So any
layer width works without padding, and the backward pass needs no transposed weights.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from runtime.arrays import F32
from runtime.jit import inner
from runtime.learning.simd import FLOATS, LANES, REGISTERS, Lanes, emitted

PLAIN, RECTIFY, MASK = range(3)  # what `product` does to a sum before it is stored

# A tile's sums, and one line of each operand, fill the registers.
ROWS, VECTORS = REGISTERS // 4, 3
DOT_ROWS, DOT_COLUMNS = REGISTERS // 8, 4


def _unpack(context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    """Arrays as pointers to their data, and integers at full width."""
    return [
        context.make_array(kind)(context, builder, value).data
        if isinstance(kind, types.Array)
        else context.cast(builder, value, kind, types.intp)
        for kind, value in zip(kinds, values, strict=True)
    ]


def _step(builder: Any, pointer: Any, stride: Any, count: Any) -> Any:
    count = stride.type(count) if isinstance(count, int) else count
    return builder.gep(pointer, [builder.mul(stride, count)])


def _outer_sums(
    builder: Any, count: Any, shape: tuple[int, int], operands: Callable[[Any], Any]
) -> list[list[Lanes]]:
    """Sum left[i] × right[j] over `count` steps. `operands(step)` gives a loader of left[i], and right."""
    sums = [
        [cgutils.alloca_once_value(builder, FLOATS(None)) for _ in range(shape[1])] for _ in range(shape[0])
    ]
    with cgutils.for_range(builder, count) as loop:
        load_left, right = operands(loop.index)
        for i, row in enumerate(sums):
            left = load_left(i)
            for total, factor in zip(row, right, strict=True):
                builder.store((left * factor + Lanes(builder, builder.load(total))).value, total)
    return [[Lanes(builder, builder.load(total)) for total in row] for row in sums]


def _tile(rows: int, vectors: int) -> Any:
    def tile(out, gate, at, weights, first, across, along, x, column, depth, stride, finish):  # type: ignore[no-untyped-def]
        """out[at + i stride + c] = Σₖ weights[first + i across + k along] x[column + k stride + c]"""

    def emit(context: Any, builder: Any, kinds: Any, values: Any) -> None:
        out, gate, at, weights, first, across, along, x, column, depth, stride, finish = _unpack(
            context, builder, kinds, values
        )
        lanes = stride.type(LANES)

        def line(array: Any, start: Any, row: Any) -> list[Lanes]:
            begin = _step(builder, builder.gep(array, [start]), stride, row)
            return [Lanes.load(builder, _step(builder, begin, lanes, j)) for j in range(vectors)]

        def operands(k: Any) -> Any:
            begin = _step(builder, builder.gep(weights, [first]), along, k)
            return lambda i: Lanes.splat(builder, builder.load(_step(builder, begin, across, i))), line(
                x, column, k
            )

        sums = _outer_sums(builder, depth, (rows, vectors), operands)
        for kind in (PLAIN, RECTIFY, MASK):
            with builder.if_then(builder.icmp_signed("==", finish, finish.type(kind))):
                for i, row in enumerate(sums):
                    for total, target, unit in zip(row, line(out, at, i), line(gate, at, i), strict=True):
                        if kind == RECTIFY:
                            total = total.where("<", 0, 0, total)
                        target.set(unit.where(">", 0, total, 0) if kind == MASK else total)

    return emitted(emit, tile)


def _fold(builder: Any, vectors: list[Any]) -> Any:
    """One vector whose lane i is the sum of all the lanes of vectors[i]. Neighbours are added, in a tree."""
    while len(vectors) > 1:
        width = vectors[0].type.count
        evens, odds = (
            ir.Constant(ir.VectorType(ir.IntType(32), width), list(range(k, 2 * width, 2))) for k in (0, 1)
        )
        vectors = [
            builder.fadd(builder.shuffle_vector(a, b, evens), builder.shuffle_vector(a, b, odds))
            for a, b in zip(vectors[::2], vectors[1::2], strict=True)
        ]
    return vectors[0]


def _dots(rows: int, columns: int) -> Any:
    def dots(out, at, width, x, x_at, y, y_at, steps, stride):  # type: ignore[no-untyped-def]
        """out[at + i width + j] = Σₛ x[x_at + i stride + s] y[y_at + j stride + s]"""

    def emit(context: Any, builder: Any, kinds: Any, values: Any) -> None:
        out, at, width, x, x_at, y, y_at, steps, stride = _unpack(context, builder, kinds, values)

        def operands(step: Any) -> Any:
            def load(array: Any, start: Any, row: int) -> Lanes:
                begin = _step(builder, builder.gep(array, [start]), stride, row)
                return Lanes.load(builder, _step(builder, begin, stride.type(LANES), step))

            return lambda i: load(x, x_at, i), [load(y, y_at, j) for j in range(columns)]

        sums = [
            total.value for row in _outer_sums(builder, steps, (rows, columns), operands) for total in row
        ]
        for first in range(0, len(sums), LANES):
            group = sums[first : first + LANES]
            folded = _fold(builder, group + [FLOATS(None)] * (LANES - len(group)))
            for lane in range(0, len(group), columns):
                picks = ir.Constant(ir.VectorType(ir.IntType(32), columns), list(range(lane, lane + columns)))
                part = builder.shuffle_vector(folded, folded, picks)
                target = _step(builder, builder.gep(out, [at]), width, (first + lane) // columns)
                builder.store(part, builder.bitcast(target, part.type.as_pointer()), align=4)

    return emitted(emit, dots)


_block, _strip, _line, _cell = _tile(ROWS, VECTORS), _tile(ROWS, 1), _tile(1, VECTORS), _tile(1, 1)
_dot_block, _dot_line = _dots(DOT_ROWS, DOT_COLUMNS), _dots(1, DOT_COLUMNS)
_dot_strip, _dot_cell = _dots(DOT_ROWS, 1), _dots(1, 1)


@inner
def product(
    out: F32, gate: F32, weights: F32, across: int, along: int, x: F32, samples: int, finish: int
) -> None:
    """out[i] = Σₖ weights[i across + k along] x[k]. `MASK` keeps it only where gate[i] is positive."""
    rows, depth, stride = len(out), len(x), x.shape[1]
    column = 0
    while column < samples:
        wide = column + VECTORS * LANES <= samples
        i = 0
        while i < rows:
            at, first, tall = i * stride + column, i * across, i + ROWS <= rows
            if tall and wide:
                _block(out, gate, at, weights, first, across, along, x, column, depth, stride, finish)
            elif tall:
                _strip(out, gate, at, weights, first, across, along, x, column, depth, stride, finish)
            elif wide:
                _line(out, gate, at, weights, first, across, along, x, column, depth, stride, finish)
            else:
                _cell(out, gate, at, weights, first, across, along, x, column, depth, stride, finish)
            i += ROWS if tall else 1
        column += VECTORS * LANES if wide else LANES


@inner
def row_dots(out: F32, x: F32, y: F32, samples: int) -> None:
    """out[i len(y) + j] = x[i] · y[j]"""
    rows, width, stride, steps = len(x), len(y), x.shape[1], samples // LANES
    i = 0
    while i < rows:
        tall = i + DOT_ROWS <= rows
        j = 0
        while j < width:
            at, wide = i * width + j, j + DOT_COLUMNS <= width
            if tall and wide:
                _dot_block(out, at, width, x, i * stride, y, j * stride, steps, stride)
            elif tall:
                _dot_strip(out, at, width, x, i * stride, y, j * stride, steps, stride)
            elif wide:
                _dot_line(out, at, width, x, i * stride, y, j * stride, steps, stride)
            else:
                _dot_cell(out, at, width, x, i * stride, y, j * stride, steps, stride)
            j += DOT_COLUMNS if wide else 1
        i += DOT_ROWS if tall else 1
