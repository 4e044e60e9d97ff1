"""The one dense network that we train: any sizes, ReLU between layers, flat float32 weights, and Adam.

Each layer's input ends in a row of ones, which makes its bias the last row of its weights.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from runtime.arrays import F32, I64, Array
from runtime.jit import entry
from runtime.learning.products import MASK, PLAIN, RECTIFY, product, row_dots
from runtime.learning.simd import Lanes, aligned, lanewise, sample_stride, whole_lines

Layers = list[tuple[Array, Array]]  # weights [in, out] and bias [out]

WEIGHTS, MEAN, SQUARE, TARGET, GRADIENT = range(5)  # rows of `Net.store`; the target is a slow copy
NEGLIGIBLE = 1e-15  # Smaller numbers become zero, long before they or their squares are denormal and slow.


class Net(NamedTuple):
    """A network as kernels see it."""

    sizes: I64
    store: F32
    units: F32  # [unit, sample], from the inputs to the outputs
    slopes: F32  # the loss's derivative by each unit
    samples: int  # the batch, rounded up to whole cache lines


@entry
def forward(net: Net, which: int) -> None:
    """Fill the units from the inputs, with the weights in that row of the store."""
    first, at, last = 0, 0, len(net.sizes) - 2
    for layer in range(last + 1):
        depth, width = net.sizes[layer] + 1, net.sizes[layer + 1]
        x, out = net.units[first : first + depth], net.units[first + depth : first + depth + width]
        product(
            out, out, net.store[which][at:], 1, width, x, net.samples, PLAIN if layer == last else RECTIFY
        )
        first, at = first + depth, at + depth * width


@entry
def backward(net: Net, to_weights: bool, from_input: int) -> None:
    """Carry the outputs' slopes back: to the weights if asked, and to the inputs from that one on."""
    at = 0
    for layer in range(len(net.sizes) - 1):
        at += (net.sizes[layer] + 1) * net.sizes[layer + 1]
    end = len(net.units) - net.sizes[-1]
    for layer in range(len(net.sizes) - 2, -1, -1):
        depth, width = net.sizes[layer] + 1, net.sizes[layer + 1]
        first, at = end - depth, at - depth * width
        above = net.slopes[end : end + width]
        if to_weights:
            row_dots(net.store[GRADIENT][at:], net.units[first:end], above, net.samples)
        skip = 0 if layer else from_input
        out, gate = net.slopes[first + skip : end - 1], net.units[first + skip : end - 1]
        weights = net.store[WEIGHTS][at + skip * width :]
        product(out, gate, weights, width, 1, above, net.samples, MASK if layer else PLAIN)
        end = first


def _flushed(x: Lanes, least: float = NEGLIGIBLE) -> Lanes:
    return abs(x).where("<", least, 0, x)


@lanewise
def _adam(
    weights: Lanes, gradient: Lanes, mean: Lanes, square: Lanes, rate: Lanes, floor: Lanes, keep: Lanes
) -> None:
    gradient = _flushed(gradient)
    mean.set(_flushed(0.9 * mean + 0.1 * gradient))
    square.set(_flushed(0.999 * square + 0.001 * gradient * gradient, NEGLIGIBLE**2))
    weights.set(_flushed(keep * weights - rate * mean / (square.call("sqrt") + floor)))


@entry
def adam(store: F32, step: int, rate: float, decay: float) -> None:
    """Step number `step`, counted from 1, with decoupled weight decay."""
    spread = np.sqrt(1 - 0.999**step)
    corrected = rate * spread / (1 - 0.9**step)
    _adam(
        store[WEIGHTS],
        store[GRADIENT],
        store[MEAN],
        store[SQUARE],
        corrected,
        1e-8 * spread,
        1 - rate * decay,
    )


def weight_count(sizes: Sequence[int]) -> int:
    return sum((inputs + 1) * outputs for inputs, outputs in pairwise(sizes))


def split(flat: F32, sizes: Sequence[int]) -> Layers:
    """The layers, as views of flat weights."""
    layers, at = [], 0
    for inputs, outputs in pairwise(sizes):
        block = flat[at : at + (inputs + 1) * outputs].reshape(inputs + 1, outputs)
        layers.append((block[:-1], block[-1]))
        at += block.size
    return layers


def sizes_of(layers: Layers) -> list[int]:
    return [len(layers[0][0]), *(len(bias) for _, bias in layers)]


def to_arrays(layers: Layers, prefix: str = "") -> dict[str, Array]:
    return {
        f"{prefix}{kind}{number}": np.array(part, np.float32)
        for number, layer in enumerate(layers)
        for kind, part in zip("wb", layer, strict=True)
    }


def from_arrays(arrays: Mapping[str, Array], prefix: str = "") -> Layers:
    layers: Layers = []
    while f"{prefix}w{len(layers)}" in arrays:
        layers.append((arrays[f"{prefix}w{len(layers)}"], arrays[f"{prefix}b{len(layers)}"]))
    return layers


def _fresh_store(sizes: Sequence[int], seed: int | Sequence[int]) -> F32:
    store, rng = aligned(GRADIENT + 1, whole_lines(weight_count(sizes))), np.random.default_rng(seed)
    for weights, bias in split(store[WEIGHTS], sizes):
        for part in (weights, bias):
            part[:] = rng.uniform(-1, 1, part.shape) / np.sqrt(len(weights))
    store[TARGET] = store[WEIGHTS]
    return store


class Network:
    """`inputs`, `outputs` and their gradients are [sample, unit] views of buffers that never move."""

    def __init__(
        self, sizes: Sequence[int], batch: int, seed: int | Sequence[int] = 0, store: F32 | None = None
    ) -> None:
        self.sizes, self.batch, self.steps = list(sizes), batch, 0
        count, ends = weight_count(sizes), np.cumsum(np.add(sizes, 1)) - 1
        store = _fresh_store(sizes, seed) if store is None else store
        units, slopes = aligned(2, int(ends[-1]), sample_stride(batch))
        units[ends[:-1]] = 1
        self.net = Net(np.array(sizes, np.int64), store, units, slopes, whole_lines(batch))
        self.weights, self.gradient = store[WEIGHTS, :count], store[GRADIENT, :count]
        self.layers = split(self.weights, sizes)
        self.inputs, self.input_gradient = (rows[: sizes[0], :batch].T for rows in (units, slopes))
        self.outputs, self.output_gradient = (rows[-sizes[-1] :, :batch].T for rows in (units, slopes))

    @staticmethod
    def of(layers: Layers, batch: int) -> "Network":
        network = Network(sizes_of(layers), batch)
        network.load(layers)
        return network

    def with_batch(self, batch: int) -> "Network":
        """The same weights, shared, behind buffers of another size."""
        return Network(self.sizes, batch, store=self.net.store)

    def load(self, layers: Layers) -> None:
        for (weights, bias), given in zip(self.layers, layers, strict=True):
            weights[:], bias[:] = given
        self.net.store[TARGET] = self.net.store[WEIGHTS]

    def forward(self, x: Array | None = None) -> F32:
        """Run on `x`, or on what `inputs` holds. The next run overwrites the result."""
        if x is not None:
            self.inputs[:] = x
        forward(self.net, WEIGHTS)
        return self.outputs

    def backward(self, output_gradient: Array | None = None, inputs: bool = False) -> None:
        """Fill `gradient`, summed over the batch, and with `inputs` also `input_gradient`."""
        if output_gradient is not None:
            self.output_gradient[:] = output_gradient
        backward(self.net, True, 0 if inputs else self.sizes[0])

    def adam(self, rate: float, decay: float = 0.0) -> None:
        self.steps += 1
        adam(self.net.store, self.steps, float(rate), float(decay))

    def predict(self, x: Array) -> F32:
        """The outputs for any number of rows."""
        result = np.empty((len(x), self.sizes[-1]), np.float32)
        for first in range(0, len(x), self.batch):
            rows = x[first : first + self.batch]
            self.inputs[: len(rows)] = rows
            result[first : first + self.batch] = self.forward()[: len(rows)]
        return result
