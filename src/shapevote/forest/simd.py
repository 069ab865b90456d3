"""Vector operations that LLVM does not find by itself. They are portable IR, lowered for whichever CPU runs.

None checks its bounds. Numba's cache does not notice edits here: delete `__pycache__` after making one.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as _intrinsic

# Callers leave out an intrinsic's first parameter, which its type does not say.
intrinsic: Any = _intrinsic
LANES = 16
_BYTE, _INT, _FLOAT = ir.IntType(8), ir.IntType(32), ir.FloatType()


def _data(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    """Turn each array argument into a pointer to its data."""
    return [
        context.make_array(kind)(context, builder, value).data if isinstance(kind, types.Array) else value
        for kind, value in zip(signature.args, arguments, strict=True)
    ]


def _vector_at(builder: Any, data: Any, index: Any) -> Any:
    return builder.bitcast(builder.gep(data, [index]), ir.VectorType(_FLOAT, LANES).as_pointer())


def _differences(builder: Any, pixels: Any, at: Any, offsets: Any, first: Any) -> Any:
    patch, pairs = builder.gep(pixels, [at]), builder.gep(offsets, [builder.add(first, first)])
    boxes = [ir.Constant(ir.VectorType(_BYTE, LANES), None)] * 2
    for number in range(2 * LANES):
        value = builder.load(builder.gep(patch, [builder.load(builder.gep(pairs, [_INT(number)]))]))
        boxes[number % 2] = builder.insert_element(boxes[number % 2], value, _INT(number // 2))
    left, right = (builder.zext(box, ir.VectorType(_INT, LANES)) for box in boxes)
    return builder.sitofp(builder.sub(left, right), ir.VectorType(_FLOAT, LANES))


@intrinsic
def add_features(typing: Any, pixels: Any, at: Any, offsets: Any, first: Any, sums: Any, start: Any) -> Any:
    """Add LANES features of the patch `at`, from `first` on, to flat `sums` from `start` on."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        *features, sums, start = _data(context, builder, signature, arguments)
        target = _vector_at(builder, sums, start)
        builder.store(
            builder.fadd(builder.load(target, align=4), _differences(builder, *features)), target, 4
        )

    return types.void(pixels, types.int64, offsets, types.int64, sums, types.int64), build


@intrinsic
def add_above(
    typing: Any,
    pixels: Any,
    at: Any,
    offsets: Any,
    first: Any,
    terms: Any,
    sample: Any,
    kinds: Any,
    table: Any,
    start: Any,
) -> Any:
    """Add a sample's `kinds` terms to the sums of those of LANES features that exceed their thresholds.

    From `start` on, flat `table` holds LANES thresholds and then LANES sums of each term.
    """

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        *features, terms, sample, kinds, table, start = _data(context, builder, signature, arguments)
        row, own = _vector_at(builder, table, start), builder.gep(terms, [builder.mul(sample, kinds)])
        above = builder.fcmp_ordered(">", _differences(builder, *features), builder.load(row, align=4))
        zeros = ir.Constant(ir.VectorType(_FLOAT, LANES), None)
        with cgutils.for_range(builder, kinds) as loop:
            term = builder.insert_element(zeros, builder.load(builder.gep(own, [loop.index])), _INT(0))
            term = builder.shuffle_vector(term, zeros, ir.Constant(ir.VectorType(_INT, LANES), None))
            target = builder.gep(row, [builder.add(loop.index, loop.index.type(1))])
            builder.store(
                builder.fadd(builder.load(target, align=4), builder.select(above, term, zeros)), target, 4
            )

    number = types.int64
    return types.void(pixels, number, offsets, number, terms, number, number, table, number), build


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Start to fetch the cache line of a flat array's element. Any index is harmless."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data, index = _data(context, builder, signature, arguments)
        kind = ir.FunctionType(ir.VoidType(), [_BYTE.as_pointer(), _INT, _INT, _INT])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        address = builder.bitcast(builder.gep(data, [index]), _BYTE.as_pointer())
        builder.call(function, [address, _INT(0), _INT(3), _INT(1)])

    return types.void(array, types.int64), build


@intrinsic
def load_word(typing: Any, array: Any, index: Any) -> Any:
    """Read eight bytes from any place in a flat array of bytes."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data, index = _data(context, builder, signature, arguments)
        return builder.load(builder.bitcast(builder.gep(data, [index]), ir.IntType(64).as_pointer()), align=1)

    return types.uint64(array, types.int64), build
