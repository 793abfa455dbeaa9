"""Record array code as a recipe: a few matrix products, with simple functions of each entry between them.

An `Affine` stands in for an array in code that is written against the array API. It is an affine function of
the recipe's arguments and steps, so all reshaping, scaling and centring folds into the matrices.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse


class TooLarge(Exception):
    """The matrices would hold more numbers than the target should."""


class Sum(NamedTuple):
    """constant + Σ matrix @ vector, with the matrices under the names of their vectors."""

    matrices: dict[str, sparse.csr_array]
    constant: np.ndarray


class Step(NamedTuple):
    """name = function(*operands). The function is "copy", "tanh", "sin", "cos" or "product"."""

    name: str
    function: str
    operands: tuple[Sum, ...]


@dataclass(frozen=True)
class Recipe:
    arguments: dict[str, int]  # the length of each vector
    steps: list[Step]
    result: Sum

    @classmethod
    def of(cls, function: Callable[..., "Affine"], most_numbers: float, **arguments: int) -> "Recipe":
        """Trace a function of vectors with these names and lengths."""
        xp = _Recorder(most_numbers)
        result = function(*(xp.vector(name, (size,)) for name, size in arguments.items()))
        return cls(arguments, xp.steps, result.sum)

    @property
    def matrices(self) -> list[sparse.csr_array]:
        sums = [*(operand for step in self.steps for operand in step.operands), self.result]
        return [matrix for total in sums for matrix in total.matrices.values()]


class Affine:
    __array_ufunc__ = None  # so that NumPy leaves `array + affine` to this class

    def __init__(self, recorder: "_Recorder", total: Sum, shape: tuple[int, ...]) -> None:
        self.xp, self.shape, self.ndim, self.size = recorder, shape, len(shape), len(total.constant)
        self.sum = Sum({name: m for name, m in total.matrices.items() if m.count_nonzero()}, total.constant)

    def __array_namespace__(self) -> "_Recorder":
        return self.xp

    def mapped(self, matrix: Any, shape: tuple[int, ...]) -> "Affine":
        """The sparse `matrix` times the flattened values."""
        matrices = {name: sparse.csr_array(matrix @ own) for name, own in self.sum.matrices.items()}
        return Affine(self.xp, Sum(matrices, matrix @ self.sum.constant), shape)

    def rearranged(self, move: Callable[[np.ndarray], np.ndarray]) -> "Affine":
        """The values where `move` puts the entries of an array of this shape."""
        places = np.asarray(move(np.arange(self.size).reshape(self.shape)))
        rows = places.ravel()
        matrices = {name: own[rows] for name, own in self.sum.matrices.items()}
        return Affine(self.xp, Sum(matrices, self.sum.constant[rows]), places.shape)

    def __getitem__(self, key: Any) -> "Affine":
        return self.rearranged(lambda places: places[key])

    def __add__(self, other: Any) -> "Affine":
        first, second = self.xp.broadcast(self, other)
        matrices = dict(first.sum.matrices)
        for name, matrix in second.sum.matrices.items():
            matrices[name] = matrices[name] + matrix if name in matrices else matrix
        return Affine(self.xp, Sum(matrices, first.sum.constant + second.sum.constant), first.shape)

    def __mul__(self, other: Any) -> "Affine":
        first, second = sorted(self.xp.broadcast(self, other), key=lambda x: not x.sum.matrices)
        if second.sum.matrices:
            return self.xp.step("product", first, second)
        return first.mapped(sparse.diags_array(second.sum.constant), first.shape) if first.size else first

    def __sub__(self, other: Any) -> "Affine":
        return self + -np.asarray(other)

    def __truediv__(self, other: Any) -> "Affine":
        return self * (1 / np.asarray(other, float))

    def __matmul__(self, matrix: np.ndarray) -> "Affine":
        rows = int(np.prod(self.shape[:-1]))
        self.xp.spend(rows * matrix.size)
        each_row = sparse.kron(sparse.eye_array(rows), sparse.csr_array(matrix.T.astype(float)), "csr")
        result = self.mapped(each_row, (*self.shape[:-1], matrix.shape[1]))
        # Folding a narrow result into a wide matrix after it would multiply their sizes.
        return self.xp.step("copy", result) if result.size < self.size else result

    __radd__, __rmul__ = __add__, __mul__


class _Recorder:
    """The steps so far. It is also the array namespace of its values."""

    def __init__(self, most_numbers: float) -> None:
        self.steps: list[Step] = []
        self._left = most_numbers

    def spend(self, numbers: int) -> None:
        self._left -= numbers
        if self._left < 0:
            raise TooLarge

    def vector(self, name: str, shape: tuple[int, ...]) -> Affine:
        size = int(np.prod(shape))
        return Affine(self, Sum({name: sparse.eye_array(size, format="csr")}, np.zeros(size)), shape)

    def step(self, function: str, *operands: Affine) -> Affine:
        if not operands[0].size:
            return operands[0]
        self.steps.append(Step(f"s{len(self.steps) + 1}", function, tuple(x.sum for x in operands)))
        return self.vector(self.steps[-1].name, operands[0].shape)

    def broadcast(self, *values: Any) -> list[Affine]:
        arrays = [x if isinstance(x, Affine) else self._constant(x) for x in values]
        shape = np.broadcast_shapes(*(x.shape for x in arrays))
        return [x if x.shape == shape else x.rearranged(lambda a: np.broadcast_to(a, shape)) for x in arrays]

    def concat(self, arrays: Sequence[Any], axis: int = 0) -> Affine:
        parts = [x if isinstance(x, Affine) else self._constant(x) for x in arrays]
        ends = np.cumsum([part.size for part in parts])
        places = [np.arange(end - x.size, end).reshape(x.shape) for x, end in zip(parts, ends, strict=True)]
        spread = (
            x.mapped(sparse.eye_array(ends[-1], x.size, k=x.size - end), (ends[-1],))
            for x, end in zip(parts, ends, strict=True)
            if x.size
        )
        return sum(spread, self._constant(np.zeros(ends[-1])))[np.concatenate(places, axis)]

    def reshape(self, x: Affine, shape: Sequence[int]) -> Affine:
        return x.rearranged(lambda places: places.reshape(shape))

    def take(self, x: Affine, indices: np.ndarray, axis: int) -> Affine:
        return x.rearranged(lambda places: places.take(indices, axis))

    def ones_like(self, x: Affine) -> np.ndarray:
        return np.ones(x.shape)

    def asarray(self, values: Any) -> np.ndarray:
        return np.asarray(values)

    def tanh(self, x: Affine) -> Affine:
        return self.step("tanh", x)

    def sin(self, x: Affine) -> Affine:
        return self.step("sin", x)

    def cos(self, x: Affine) -> Affine:
        return self.step("cos", x)

    def _constant(self, values: Any) -> Affine:
        return Affine(self, Sum({}, np.asarray(values, float).ravel()), np.shape(values))
