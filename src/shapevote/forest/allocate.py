"""New arrays inside kernels.

Numba compiles `np.empty` and `np.zeros` afresh for each type and number of axes, which took a tenth of the
first run. These cost nothing to compile. They do not check that a length is positive.
"""

from typing import Any

from numba import types
from numba.core import cgutils

from shapevote.forest.vectors import intrinsic

_ALIGNMENT = 32


def _new_array(shape: Any, dtype: Any, is_zeroed: bool) -> Any:
    axes = len(shape) if isinstance(shape, types.UniTuple | types.Tuple) else 0
    kind = types.Array(dtype.dtype, axes or 1, "C")

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lengths = cgutils.unpack_tuple(builder, arguments[0]) if axes else [arguments[0]]
        strides = [context.get_constant(types.intp, kind.dtype.bitwidth // 8)]
        for length in reversed(lengths):
            strides.insert(0, builder.mul(strides[0], length))
        size, array = strides.pop(0), context.make_array(kind)(context, builder)
        memory = context.nrt.meminfo_alloc_aligned(builder, size, _ALIGNMENT)
        data = builder.bitcast(context.nrt.meminfo_data(builder, memory), array.data.type)
        if is_zeroed:
            cgutils.memset(builder, data, size, 0)
        context.populate_array(
            array, data=data, shape=lengths, strides=strides, itemsize=strides[-1], meminfo=memory
        )
        return array._getvalue()

    return kind(types.UniTuple(types.intp, axes) if axes else types.intp, dtype), build


@intrinsic
def empty(typing: Any, shape: Any, dtype: Any) -> Any:
    return _new_array(shape, dtype, False)


@intrinsic
def zeros(typing: Any, shape: Any, dtype: Any) -> Any:
    return _new_array(shape, dtype, True)
