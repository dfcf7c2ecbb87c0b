"""Sums over many events in one loop of machine code, which makes no arrays and does not hold the GIL.

The code follows from the operations and their order alone. Names never reach it, and numbers reach it as data.
"""

import ctypes
import math
from collections.abc import Callable, Sequence
from functools import cache, cached_property, lru_cache
from typing import Any

import numpy as np

from likespec.arrays import Floats
from likespec.expressions.graph import Node, Operation, topological
from likespec.expressions.lanes import DECLARATIONS, INTEGER, LANES, REAL, TRUTH, Lanes, multiply_add
from likespec.expressions.program import Program

_RUN = 1024  # events that are summed in one go, so that rounding adds up no more than in NumPy's pairwise sums
_MOST_INSTRUCTIONS = 4000  # more take too long to compile
_OLDEST_LLVM = (20,)
_SIGNATURE = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 3, *[ctypes.c_int64] * 4)

Product = tuple[Node, Node]


class CompiledSums:
    """Σ left × right along the last axis, for each product. `Program` computes what the loop cannot, or need not.

    The values of `streams` are (rows or 1, events), and those of `scalars` are (rows, 1). One row needs no axis.
    """

    def __init__(self, products: Sequence[Product], streams: Sequence[Node], scalars: Sequence[Node]) -> None:
        self._definition, given = (products, streams, scalars), set(streams)

        def operands(node: Node) -> Sequence[Node]:
            is_inside = node.is_bulk and node not in given and _translates(node.operation, len(node.arguments))
            return node.arguments if is_inside else ()

        order = topological([factor for product in products for factor in product], operands)
        columns, numbers = ([n for n in order if not operands(n) and n.is_bulk == is_bulk] for is_bulk in (True, False))
        self._inputs, self._columns = Program([*columns, *numbers], [*streams, *scalars]), len(columns)
        self.is_whole = given.issuperset(columns)  # NumPy makes no arrays for it
        self._code = _source(products, [node for node in order if operands(node)], columns, numbers)

    @cached_property
    def function(self) -> Callable[..., None] | None:
        """The machine code, if there can be any. It is compiled when first asked for."""
        return _compiled(self._code) if self._code.count("\n") <= _MOST_INSTRUCTIONS else None

    def __call__(self, values: Sequence[Any], rows: int, length: int) -> Floats:
        """As (products, rows), for at least `LANES` events."""
        if length < LANES or self.function is None:
            raise ValueError("these sums cannot be made by machine code")
        inputs = self._inputs(values)
        columns = [_as_rows(column, rows, length) for column in inputs[: self._columns]]
        places = np.array([(column.ctypes.data, column.strides[0] * (len(column) > 1)) for column in columns], np.int64)
        numbers = np.empty((len(inputs) - self._columns, rows, 1))
        for position, number in enumerate(inputs[self._columns :]):
            numbers[position] = number
        run = LANES * math.ceil(length / max(round(length / _RUN), 1) / LANES)
        sums = np.empty((len(self._definition[0]), rows, runs := math.ceil(length / run)))
        self.function(places.ctypes.data, numbers.ctypes.data, sums.ctypes.data, rows, length, runs, run)
        return sums.sum(axis=2)

    def __reduce__(self) -> tuple[Any, ...]:
        return CompiledSums, self._definition


def _as_rows(values: Any, rows: int, length: int) -> Floats:
    """Doubles of (rows or 1, length) that lie side by side in each row, since the loop checks nothing."""
    array = np.atleast_2d(values).astype(float, casting="safe", copy=False)
    if array.shape not in ((1, length), (rows, length)):
        array = np.broadcast_to(array, (rows, length))
    return array if array.strides[1] == array.itemsize else array.copy()


def _translates(operation: Operation, arguments: int) -> bool:
    """Operations that are not registered carry data, such as tables."""
    return Operation.registry.get(operation.name) is operation and _is_traced(operation, arguments)


@cache
def _is_traced(operation: Operation, arguments: int) -> bool:
    try:
        return operation.function is not None and isinstance(operation.function(*[Lanes([], "")] * arguments), Lanes)
    except (TypeError, AttributeError):
        return False


def _spread(code: list[str], name: str, entry: str, kind: str) -> Lanes:
    first = Lanes(code, f"insertelement {kind} poison, {entry} {name}, i64 0", kind)
    return Lanes(code, f"shufflevector {first}, {kind} poison, <{LANES} x i32> zeroinitializer", kind)


def _source(products: Sequence[Product], steps: list[Node], columns: list[Node], numbers: list[Node]) -> str:
    """An outer loop over the runs of all rows, and an inner one over a run's events.

    `places` holds each column's address and the bytes from row to row. The last events of a row are loaded together
    with some before them, which do not count again.
    """
    values: dict[Node, Lanes] = {}
    code = [
        f"""{DECLARATIONS}
        declare double @llvm.vector.reduce.fadd.v{LANES}f64(double, {REAL})
        define void @sums(ptr %places, ptr %numbers, ptr %sums, i64 %rows, i64 %length, i64 %runs, i64 %run) nounwind {{
        entry:
          %pieces = mul i64 %rows, %runs
          %last = sub i64 %length, {LANES}
          br label %outer
        outer:
          %piece = phi i64 [0, %entry], [%next_piece, %store]
          %row = udiv i64 %piece, %runs
          %run_in_row = urem i64 %piece, %runs
          %start = mul i64 %run_in_row, %run
          %full_end = add i64 %start, %run
          %is_short = icmp sgt i64 %full_end, %length
          %end = select i1 %is_short, i64 %length, i64 %full_end"""
    ]
    for k, node in enumerate(numbers):
        code.append(f"{_entry(f'%number{k}', '%numbers', k, '%rows', '%row')}\n%n{k} = load double, ptr %number{k}")
        values[node] = _spread(code, f"%n{k}", "double", REAL)
    code += [
        f"""%address_at{k} = getelementptr i64, ptr %places, i64 {2 * k}
          %stride_at{k} = getelementptr i64, ptr %places, i64 {2 * k + 1}
          %address{k} = load ptr, ptr %address_at{k}
          %stride{k} = load i64, ptr %stride_at{k}
          %offset{k} = mul i64 %stride{k}, %row
          %column{k} = getelementptr i8, ptr %address{k}, i64 %offset{k}"""
        for k in range(len(columns))
    ]
    code.append("br label %inner\ninner:\n%event = phi i64 [%start, %outer], [%next_event, %inner]")
    totals = [Lanes(code, f"phi {REAL} [zeroinitializer, %outer], [%total{k}, %inner]") for k in range(len(products))]
    code.append(
        """%is_last = icmp sgt i64 %event, %last
          %first = select i1 %is_last, i64 %last, i64 %event
          %counted = sub i64 %event, %first"""
    )
    lanes = ", ".join(f"i64 {lane}" for lane in range(LANES))
    is_new = Lanes(code, f"icmp sle {_spread(code, '%counted', 'i64', INTEGER)}, <{lanes}>", TRUTH)
    for k, node in enumerate(columns):
        code.append(f"%events{k} = getelementptr double, ptr %column{k}, i64 %first")
        values[node] = Lanes(code, f"load {REAL}, ptr %events{k}, align 1")
    for node in steps:
        function: Any = node.operation.function
        values[node] = function(*(values[argument] for argument in node.arguments))
    for k, ((left, right), total) in enumerate(zip(products, totals, strict=True)):
        code.append(f"%total{k} = select {is_new}, {multiply_add(values[left], values[right], total)}, {total}")
    code.append(
        f"""%next_event = add i64 %event, {LANES}
          %has_events = icmp slt i64 %next_event, %end
          br i1 %has_events, label %inner, label %store
        store:"""
    )
    for k in range(len(products)):
        code.append(f"%s{k} = call reassoc double @llvm.vector.reduce.fadd.v{LANES}f64(double -0.0, {REAL} %total{k})")
        code.append(f"{_entry(f'%sum{k}', '%sums', k, '%pieces', '%piece')}\nstore double %s{k}, ptr %sum{k}")
    code.append(
        """%next_piece = add i64 %piece, 1
          %has_pieces = icmp slt i64 %next_piece, %pieces
          br i1 %has_pieces, label %outer, label %exit
        exit:
          ret void
        }"""
    )
    return "\n".join(code)


def _entry(name: str, table: str, row: int, width: str, column: str) -> str:
    """Code that names the address of an entry in a table of doubles."""
    return f"""{name}.row = mul i64 {width}, {row}
          {name}.entry = add i64 {name}.row, {column}
          {name} = getelementptr double, ptr {table}, i64 {name}.entry"""


@lru_cache(maxsize=64)
def _compiled(code: str) -> Callable[..., None] | None:
    """None on a system that has no compiler, or allows no code to be made."""
    try:
        from llvmlite import binding

        if binding.llvm_version_info < _OLDEST_LLVM:  # where llvmlite is no dependency, any version may be there
            return None
        binding.check_jit_execution()
        binding.initialize_native_target()
        binding.initialize_native_asmprinter()
        features = binding.get_host_cpu_features().flatten()
    except (ImportError, OSError, RuntimeError):
        return None
    target = binding.Target.from_triple(binding.get_process_triple())
    machine = target.create_target_machine(binding.get_host_cpu_name(), features, opt=1, jit=True)
    engine = binding.create_mcjit_compiler(binding.parse_assembly(code), machine)
    engine.finalize_object()
    function: Any = _SIGNATURE(engine.get_function_address("sums"))
    function.engine = engine  # which owns the memory of the code
    return function
