"""Record array code as an ONNX graph.

A `Traced` stands in for an array in code that is written against the array API. Each operation adds a
node, and also runs on a small NumPy example, which is how shapes and types are known.
"""

import hashlib
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from onnx import GraphProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from quadlift.errors import OptionError

OPSET, IR_VERSION = 18, 8
_MOST_BYTES = 2**31 - 2**24  # protobuf's limit, less room for the nodes


def _operator(name: str, reflected: bool = False) -> Callable[["Traced", Any], "Traced"]:
    def method(self: "Traced", other: Any) -> "Traced":
        return getattr(self.graph, name)(*((other, self) if reflected else (self, other)))

    return method


class Traced:
    __array_ufunc__ = None  # so that NumPy leaves `array @ traced` to this class

    def __init__(self, graph: "Graph", name: str, example: Any) -> None:
        self.graph, self.name, self.example = graph, name, np.asarray(example)
        self.shape, self.ndim, self.dtype = self.example.shape, self.example.ndim, self.example.dtype

    def __array_namespace__(self) -> "Graph":
        return self.graph

    def __bool__(self) -> bool:
        raise TypeError("A traced value is known only when the graph runs.")

    def __getitem__(self, key: Any) -> "Traced":
        """Slices, integers and None as in NumPy, and one array of indices, which may be traced."""
        parts = list(key) if isinstance(key, tuple) else [key]
        if gaps := [place for place, part in enumerate(parts) if part is ...]:
            indexed = sum(part is not None for part in parts) - 1
            parts[gaps[0] : gaps[0] + 1] = [slice(None)] * (self.ndim - indexed)
        graph, x, axis = self.graph, self, 0
        for part in parts:
            rank = x.ndim
            if part is None:
                x = graph.node("Unsqueeze", [x, [axis]], np.expand_dims(x.example, axis))
            elif not isinstance(part, slice):
                x = graph.take(x, part, axis=axis)
            elif part != slice(None):
                limits = [[limit] for limit in part.indices(x.shape[axis])]
                example = x.example[(slice(None),) * axis + (part,)]
                x = graph.node("Slice", [x, *limits[:2], [axis], limits[2]], example)
            axis += x.ndim - rank + (part is not None)
        return x

    def __neg__(self) -> "Traced":
        return self.graph.negative(self)

    def __abs__(self) -> "Traced":
        return self.graph.abs(self)

    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", True)
    __matmul__, __rmatmul__ = _operator("matmul"), _operator("matmul", True)
    __pow__, __and__ = _operator("pow"), _operator("logical_and")
    __lt__, __gt__ = _operator("less"), _operator("less", True)


def _counterpart(operator: str, function: Callable[..., Any]) -> Callable[..., Traced]:
    """An operation whose arguments are all arrays, and mean the same in ONNX as in NumPy."""

    def method(graph: "Graph", *operands: Any) -> Traced:
        arrays = graph.alike(operands)
        with np.errstate(all="ignore"):
            return graph.node(operator, arrays, function(*(array.example for array in arrays)))

    return method


class Graph:
    """The nodes recorded so far. It is also the array namespace of its traced values."""

    def __init__(self) -> None:
        self._nodes: list[NodeProto] = []
        self._inputs: list[ValueInfoProto] = []
        self._constants: dict[Any, TensorProto] = {}
        self._bytes = 0
        self._used: set[str] = set()
        self._names = (f"v{number}" for number in itertools.count())

    add, subtract = _counterpart("Add", np.add), _counterpart("Sub", np.subtract)
    multiply, divide = _counterpart("Mul", np.multiply), _counterpart("Div", np.divide)
    matmul, pow = _counterpart("MatMul", np.matmul), _counterpart("Pow", np.power)
    negative, abs = _counterpart("Neg", np.negative), _counterpart("Abs", np.abs)
    tanh, exp = _counterpart("Tanh", np.tanh), _counterpart("Exp", np.exp)
    sin = _counterpart("Sin", np.sin)
    sqrt, log = _counterpart("Sqrt", np.sqrt), _counterpart("Log", np.log)
    minimum, maximum = _counterpart("Min", np.minimum), _counterpart("Max", np.maximum)
    less, logical_and = _counterpart("Less", np.less), _counterpart("And", np.logical_and)

    def cos(self, x: Traced) -> Traced:
        return self.sin(x + np.pi / 2)  # older runtimes have no Cos in double precision

    def input(self, name: str, shape: Sequence[int | str], example_length: int = 4) -> Traced:
        """A float64 input. An axis that is given by name has any length."""
        self._inputs.append(helper.make_tensor_value_info(name, TensorProto.DOUBLE, shape))
        return Traced(self, name, np.zeros([example_length if isinstance(n, str) else n for n in shape]))

    def node(self, operator: str, operands: Sequence[Any], example: Any, **attributes: Any) -> Traced:
        names, result = [self.asarray(x).name for x in operands], Traced(self, next(self._names), example)
        self._used.update(names)
        self._nodes.append(helper.make_node(operator, names, [result.name], **attributes))
        return result

    def asarray(self, value: Any, dtype: Any = None) -> Traced:
        if isinstance(value, Traced):
            return value
        array = np.asarray(value, dtype)
        if array.ndim == 2 and not array.flags.c_contiguous and array.flags.f_contiguous:
            return self.node("Transpose", [array.T], array)  # an encoder's modes are then its decoder's
        key = (array.dtype, array.shape, hashlib.sha256(np.ascontiguousarray(array).data).digest())
        if key not in self._constants:
            self._bytes += array.nbytes
            if self._bytes > _MOST_BYTES:
                raise OptionError(
                    "This model's arrays pass the 2 GiB that an ONNX file can hold. "
                    "Fit on a coarser grid, or export some `probes` to .c, .fmu or .mat."
                )
            self._constants[key] = numpy_helper.from_array(array, next(self._names))
        return Traced(self, self._constants[key].name, array)

    def alike(self, operands: Sequence[Any]) -> list[Traced]:
        """ONNX does not promote types, so constants take that of the traced operand."""
        dtype = next((x.dtype for x in operands if isinstance(x, Traced)), None)
        return [self.asarray(x, dtype) for x in operands]

    def astype(self, x: Traced, dtype: Any) -> Traced:
        return self.node("Cast", [x], x.example.astype(dtype), to=_element_type(dtype))

    def length(self, x: Traced) -> Traced:
        return self.node("Shape", [x], x.shape)[0]

    def ones_like(self, x: Traced) -> Traced:
        return self.asarray(np.ones_like(x.example))

    def zeros_like(self, x: Traced) -> Traced:
        return self.asarray(np.zeros_like(x.example))

    def where(self, condition: Traced, *choices: Any) -> Traced:
        yes, no = self.alike(choices)
        return self.node("Where", [condition, yes, no], np.where(condition.example, yes.example, no.example))

    def sum(self, x: Traced, axis: int = 0) -> Traced:
        return self.node("ReduceSum", [x, [axis]], x.example.sum(axis), keepdims=0)

    def max(self, x: Traced, axis: int) -> Traced:
        return self.node("ReduceMax", [x, [axis]], x.example.max(axis), keepdims=0)

    def arange(self, count: Traced) -> Traced:
        return self.node("Range", [0, count, 1], np.arange(int(count.example)))

    def take(self, x: Traced, indices: Any, axis: int) -> Traced:
        rows = self.asarray(indices, np.int64)
        return self.node("Gather", [x, rows], x.example.take(rows.example, axis, mode="clip"), axis=axis)

    def reshape(self, x: Traced, shape: Sequence[int]) -> Traced:
        return self.node("Reshape", [x, np.array(shape, np.int64)], x.example.reshape(shape), allowzero=1)

    def concat(self, arrays: Sequence[Any], axis: int = 0) -> Traced:
        parts = self.alike(arrays)
        example = np.concatenate([part.example for part in parts], axis)
        filled = [part for part in parts if part.shape[axis]] or parts[:1]
        return filled[0] if len(filled) == 1 else self.node("Concat", filled, example, axis=axis)

    def stack(self, arrays: Sequence[Any], axis: int = 0) -> Traced:
        parts = self.alike(arrays)
        before = (slice(None),) * (axis % (parts[0].ndim + 1))
        return self.concat([part[*before, None] for part in parts], axis)

    def unstack(self, x: Traced, axis: int = 0) -> list[Traced]:
        return [self.take(x, index, axis) for index in range(x.shape[axis])]

    def scan(self, body: Callable[..., Any], count: Any, start: Sequence[Any] = ()) -> list[Traced]:
        """Stack the results of `carried, results = body(index, *carried)` for each index below `count`."""

        def always(index: Traced, *carried: Traced) -> tuple[Any, Any, Any]:
            following, results = body(index, *carried)
            return True, following, results

        return self._loop(always, self.asarray(count), True, start)[len(start) :]

    def repeat(
        self, body: Callable[..., Any], unfinished: Callable[..., Traced], start: Sequence[Any]
    ) -> list[Traced]:
        """Apply `carried = body(*carried)` for as long as `unfinished(*carried)`."""

        def checked(_: Traced, *carried: Traced) -> tuple[Any, Any, Any]:
            following = body(*carried)
            return unfinished(*following), following, ()

        return self._loop(checked, self.asarray(np.iinfo(np.int64).max), unfinished(*start), start)

    def finish(self, outputs: dict[str, tuple[Traced, Sequence[int | str]]]) -> GraphProto:
        """The graph with these outputs, each given with its shape."""
        described = []
        for name, (x, shape) in outputs.items():
            self._nodes.append(helper.make_node("Identity", [x.name], [name]))
            described.append(helper.make_tensor_value_info(name, _element_type(x.dtype), shape))
        constants = [constant for constant in self._constants.values() if constant.name in self._used]
        return helper.make_graph(self._nodes, "forecast", self._inputs, described, constants)

    def _loop(
        self, body: Callable[..., Any], count: Traced, begin: Any, start: Sequence[Any]
    ) -> list[Traced]:
        first = [self.asarray(x) for x in (begin, *start)]
        arguments = [Traced(self, next(self._names), x) for x in (0, *(x.example for x in first))]
        outer, self._nodes = self._nodes, []
        again, carried, results = body(arguments[0], *arguments[2:])
        ends = [self.node("Identity", [x], self.asarray(x).example) for x in (again, *carried, *results)]
        inner = helper.make_graph(self._nodes, next(self._names), _described(arguments), _described(ends))
        examples = [x.example for x in carried] + [x.example[None] for x in results]
        outputs = [Traced(self, next(self._names), example) for example in examples]
        names = [x.name for x in (count, *first)], [x.name for x in outputs]
        self._used.update(names[0])
        self._nodes = [*outer, helper.make_node("Loop", *names, body=inner)]
        return outputs


def _described(values: Sequence[Traced]) -> list[ValueInfoProto]:
    return [helper.make_tensor_value_info(x.name, _element_type(x.dtype), x.shape) for x in values]


def _element_type(dtype: Any) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
