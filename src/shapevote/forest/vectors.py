"""Short vectors as values inside kernels, for loops too short or too irregular for LLVM to vectorise.

They are portable IR, lowered for whichever CPU runs. Arithmetic works on them, and a plain number stands for
itself in every lane. Nothing checks its bounds. Numba's cache does not notice edits here: delete
`__pycache__` after making one.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic as _intrinsic
from numba.extending import lower_builtin, models, register_model, type_callable

# Callers leave out an intrinsic's first parameter, which its type does not say.
intrinsic: Any = _intrinsic
FLOAT_LANES, BYTE_LANES = 8, 32
_BYTE, _INT, _FLOAT = ir.IntType(8), ir.IntType(32), ir.FloatType()


class Vector(types.Type):
    """Either float32 lanes, or bytes widened to uint16 so that their sums fit."""

    def __init__(self, lane: Any, count: int) -> None:
        self.lane, self.count = lane, count
        super().__init__(f"Vector({lane}, {count})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(
            manager, vector, ir.VectorType(manager.lookup(vector.lane).get_value_type(), vector.count)
        )


_FLOATS, _BYTES = Vector(types.float32, FLOAT_LANES), Vector(types.uint16, BYTE_LANES)


def _lanes(numbers: Any) -> Any:
    return ir.Constant(ir.VectorType(_INT, len(numbers)), list(numbers))


def _spread(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    if kind == vector:
        return value
    empty = ir.Constant(context.get_value_type(vector), None)
    first = builder.insert_element(empty, context.cast(builder, value, kind, vector.lane), _INT(0))
    return builder.shuffle_vector(first, empty, _lanes([0] * vector.count))


def _lanewise(emit: Callable[..., Any], operands: tuple[Any, ...]) -> Any:
    """Type and build an operation on vectors and plain numbers."""
    vector = next(each for each in operands if isinstance(each, Vector))

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        spread = (_spread(context, builder, *each, vector) for each in zip(values, operands, strict=True))
        return emit(builder, vector is _FLOATS, *spread)

    return vector(*operands), build


def _define(symbol: Any, on_floats: str, on_bytes: str) -> None:
    def emit(builder: Any, is_float: bool, left: Any, right: Any) -> Any:
        if is_float:
            return getattr(builder, on_floats)(left, right, flags=["contract"])
        return getattr(builder, on_bytes)(left, right)

    @type_callable(symbol)
    def result_type(context: Any) -> Any:
        return lambda left, right: next((each for each in (left, right) if isinstance(each, Vector)), None)

    @lower_builtin(symbol, Vector, Vector)
    @lower_builtin(symbol, Vector, types.Number)
    @lower_builtin(symbol, types.Number, Vector)
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _lanewise(emit, signature.args)[1](context, builder, signature, values)


_define(operator.add, "fadd", "add")
_define(operator.sub, "fsub", "sub")
_define(operator.mul, "fmul", "mul")
_define(operator.floordiv, "", "udiv")


def _choose(builder: Any, is_float: bool, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    if is_float:
        return builder.select(builder.fcmp_ordered(">", left, right), then, otherwise)
    # Lanes that are compared must still fit a byte, which halves the work.
    narrow = [
        builder.trunc(each, ir.VectorType(_BYTE, BYTE_LANES)) for each in (left, right, then, otherwise)
    ]
    return builder.zext(builder.select(builder.icmp_unsigned(">", *narrow[:2]), *narrow[2:]), left.type)


@intrinsic
def where_greater(typing: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    return _lanewise(_choose, (left, right, then, otherwise))


@intrinsic
def greater(typing: Any, left: Any, right: Any) -> Any:
    return _lanewise(lambda builder, is_float, a, b: _choose(builder, is_float, a, b, a, b), (left, right))


@intrinsic
def lesser(typing: Any, left: Any, right: Any) -> Any:
    return _lanewise(lambda builder, is_float, a, b: _choose(builder, is_float, b, a, a, b), (left, right))


@intrinsic
def truncated(typing: Any, values: Any) -> Any:
    """Each lane without its fraction."""

    def emit(builder: Any, is_float: bool, floats: Any) -> Any:
        return builder.sitofp(builder.fptosi(floats, ir.VectorType(_INT, FLOAT_LANES)), floats.type)

    return _lanewise(emit, (values,))


@intrinsic
def as_bytes(typing: Any, array: Any) -> Any:
    """A contiguous array's own memory, as flat, read-only bytes."""
    kind = types.Array(types.uint8, 1, "C", readonly=True)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        context.nrt.incref(builder, array, arguments[0])
        source = context.make_array(array)(context, builder, arguments[0])
        view, one = context.make_array(kind)(context, builder), context.get_constant(types.intp, 1)
        data, length = (
            builder.bitcast(source.data, view.data.type),
            builder.mul(source.nitems, source.itemsize),
        )
        context.populate_array(
            view, data=data, shape=[length], strides=[one], itemsize=one, meminfo=source.meminfo
        )
        return view._getvalue()

    return kind(array), build


@intrinsic
def ramp(typing: Any) -> Any:
    """The floats 0, 1, 2 and so on."""
    numbers = ir.Constant(ir.VectorType(_FLOAT, FLOAT_LANES), [float(n) for n in range(FLOAT_LANES)])
    return _FLOATS(), lambda *_: numbers


@intrinsic
def total(typing: Any, values: Any) -> Any:
    """The sum of the float lanes."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums = arguments[0]
        for gap in (4, 2, 1):
            sums = builder.fadd(
                sums, builder.shuffle_vector(sums, sums, _lanes([n ^ gap for n in range(FLOAT_LANES)]))
            )
        return builder.extract_element(sums, _INT(0))

    return types.float32(values), build


@intrinsic
def lane(typing: Any, values: Any, number: Any) -> Any:
    return values.lane(values, types.int64), lambda _, builder, __, given: builder.extract_element(*given)


def _pointer(context: Any, builder: Any, array_type: Any, array: Any, index: Any, count: int) -> Any:
    """Point at `count` elements of a contiguous array of any shape, from its flat `index` on."""
    first = builder.gep(context.make_array(array_type)(context, builder, array).data, [index])
    return builder.bitcast(first, ir.VectorType(context.get_data_type(array_type.dtype), count).as_pointer())


@intrinsic
def load_floats(typing: Any, array: Any, index: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(
            _pointer(context, builder, array, arguments[0], arguments[1], FLOAT_LANES), align=1
        )

    return _FLOATS(array, types.int64), build


@intrinsic
def load_bytes(typing: Any, array: Any, index: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        loaded = builder.load(
            _pointer(context, builder, array, arguments[0], arguments[1], BYTE_LANES), align=1
        )
        return builder.zext(loaded, context.get_value_type(_BYTES))

    return _BYTES(array, types.int64), build


@intrinsic
def load_as(typing: Any, array: Any, index: Any, dtype: Any) -> Any:
    """Load floats from an array of bytes that really holds `dtype`, in whose elements `index` counts."""
    number = dtype.dtype

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        at = builder.mul(arguments[1], arguments[1].type(number.bitwidth // 8))
        stored = ir.VectorType(context.get_data_type(number), FLOAT_LANES)
        pointer = _pointer(context, builder, array, arguments[0], at, 1)
        loaded = builder.load(builder.bitcast(pointer, stored.as_pointer()), align=1)
        if number == types.float32:
            return loaded
        return (builder.sitofp if number.signed else builder.uitofp)(loaded, context.get_value_type(_FLOATS))

    return _FLOATS(array, types.int64, dtype), build


@intrinsic
def store(typing: Any, array: Any, index: Any, values: Any) -> Any:
    """Write a vector to float32s, or to whole numbers that its lanes are known to fit."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        lanes = arguments[2]
        if values is _FLOATS and array.dtype != types.float32:
            lanes = builder.fptosi(lanes, ir.VectorType(_INT, values.count))
        if array.dtype == types.uint8:
            lanes = builder.trunc(lanes, ir.VectorType(_BYTE, values.count))
        builder.store(
            lanes, _pointer(context, builder, array, arguments[0], arguments[1], values.count), align=1
        )

    return types.void(array, types.int64, values), build


def _dealt(context: Any, builder: Any, signature: Any, low: Any, high: Any, evens: Any) -> Any:
    halves = [builder.shuffle_vector(low, high, _lanes([n + odd for n in evens])) for odd in (0, 1)]
    return context.make_tuple(builder, signature.return_type, halves)


@intrinsic
def evens_and_odds(typing: Any, low: Any, high: Any) -> Any:
    """Deal the lanes of two float vectors alternately into two others."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _dealt(context, builder, signature, arguments[0], arguments[1], range(0, 2 * FLOAT_LANES, 2))

    return types.UniTuple(_FLOATS, 2)(low, high), build


@intrinsic
def load_neighbours(typing: Any, array: Any, indices: Any, first: Any, offset: Any) -> Any:
    """The float32s at `offset` past a vector's worth of int32 `indices`, and the floats that follow them."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = builder.gep(context.make_array(array)(context, builder, arguments[0]).data, [arguments[3]])
        places = builder.gep(context.make_array(indices)(context, builder, arguments[1]).data, [arguments[2]])
        # Each pair is fetched as one double, in an order that is dealt without crossing a register's halves.
        halves = [ir.Constant(ir.VectorType(ir.DoubleType(), FLOAT_LANES // 2), None)] * 2
        for number in range(FLOAT_LANES):
            place = builder.load(builder.gep(places, [_INT(number)]))
            pair = builder.bitcast(builder.gep(data, [place]), ir.DoubleType().as_pointer())
            half, position = number // 2 % 2, number // 4 * 2 + number % 2
            halves[half] = builder.insert_element(halves[half], builder.load(pair, align=4), _INT(position))
        low, high = (builder.bitcast(each, context.get_value_type(_FLOATS)) for each in halves)
        return _dealt(context, builder, signature, low, high, (0, 2, 8, 10, 4, 6, 12, 14))

    return types.UniTuple(_FLOATS, 2)(array, indices, types.int64, types.int64), build
