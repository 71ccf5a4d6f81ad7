"""A short vector of floats as a value in a kernel, to process a dimension's levels together.

numba vectorizes only long loops. A vector here is an array of LLVM vectors of four lanes, called
registers, which LLVM lowers for any CPU. Each function returns its signature and a code generator.
A kernel calls it without `typing_context`.
"""

from collections.abc import Iterable
from typing import Any

from llvmlite import ir
from numba import float64, int64, types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LANES = 4
_REGISTER = ir.VectorType(ir.DoubleType(), LANES)
_INDICES = ir.VectorType(ir.IntType(32), LANES)
_INTEGERS = ir.VectorType(ir.IntType(64), LANES)


class VectorType(types.Type):
    """The numba type of a vector of `width` floats. `width` is a multiple of `LANES`."""

    def __init__(self, width: int) -> None:
        super().__init__(f"simd_vector({width})")
        self.width = width


register_model(VectorType)(
    lambda manager, vector: models.PrimitiveModel(
        manager, vector, ir.ArrayType(_REGISTER, vector.width // LANES)
    )
)


@intrinsic(prefer_literal=True)
def load(typing_context: Any, matrix: Any, row: Any, column: Any, width: Any) -> Any:
    """Return matrix[row, column : column + width]. `width` is a compile-time constant."""
    vector = VectorType(width.literal_value)

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        pointers = _get_pointers(context, builder, matrix, arguments, vector.width)
        return _pack(builder, (builder.load(pointer, align=8) for pointer in pointers))

    return vector(matrix, int64, int64, width), generate


@intrinsic
def store(typing_context: Any, matrix: Any, row: Any, column: Any, vector: Any) -> Any:
    """Assign `vector` to matrix[row, column : column + width]."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        pointers = _get_pointers(context, builder, matrix, arguments, vector.width)
        for register, pointer in zip(_unpack(builder, arguments[3]), pointers, strict=True):
            builder.store(register, pointer, align=8)

    return types.void(matrix, int64, int64, vector), generate


@intrinsic
def add(typing_context: Any, vector: Any, scalar: Any) -> Any:
    """Add `scalar` to every lane."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        term = _broadcast(builder, arguments[1])
        return _pack(builder, (builder.fadd(x, term) for x in _unpack(builder, arguments[0])))

    return vector(vector, float64), generate


@intrinsic
def square(typing_context: Any, vector: Any) -> Any:
    """Square every lane."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return _pack(builder, (builder.fmul(x, x) for x in _unpack(builder, arguments[0])))

    return vector(vector), generate


@intrinsic
def multiply_masked(typing_context: Any, vector: Any, factor: Any, mask: Any) -> Any:
    """Multiply by `factor` the lanes whose bit is set in the 16-bit `mask`."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        factors, ones = _broadcast(builder, arguments[1]), _REGISTER([1.0] * LANES)
        masks = builder.bitcast(_broadcast(builder, arguments[2], 4 * LANES), _INTEGERS)
        products = []
        for index, register in enumerate(_unpack(builder, arguments[0])):
            # Shift each lane's bit into its sign. Selecting the factor, and not the product,
            # leaves only multiplications in the dependency chain.
            shifts = _INTEGERS([15 - LANES * index - lane for lane in range(LANES)])
            is_selected = builder.icmp_signed("<", builder.shl(masks, shifts), _INTEGERS(None))
            products.append(builder.fmul(register, builder.select(is_selected, factors, ones)))
        return _pack(builder, products)

    return vector(vector, float64, types.uint16), generate


@intrinsic
def prefix_sum(typing_context: Any, vector: Any) -> Any:
    """Return the inclusive prefix sums, by the Hillis-Steele scan."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        sums = _unpack(builder, arguments[0])
        for shift in (1, 2):  # lanes
            lanes = _INDICES(list(range(LANES - shift, 2 * LANES - shift)))
            sums = [
                builder.fadd(register, builder.shuffle_vector(previous, register, lanes))
                for previous, register in zip([_REGISTER(None), *sums], sums, strict=False)
            ]
        for shift in (1, 2):  # registers
            sums[shift:] = list(map(builder.fadd, sums[shift:], sums[:-shift], strict=True))
        return _pack(builder, sums)

    return vector(vector), generate


@intrinsic
def reduce_max(typing_context: Any, vector: Any) -> Any:
    """Return the largest lane. No lane may be NaN."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        maxima, *others = _unpack(builder, arguments[0])
        for register in others:
            maxima = builder.select(builder.fcmp_ordered(">", maxima, register), maxima, register)
        function_type = ir.FunctionType(_REGISTER.element, [_REGISTER])
        name = f"llvm.vector.reduce.fmax.v{LANES}f64"
        function = cgutils.get_or_insert_function(builder.module, function_type, name)
        return builder.call(function, [maxima], fastmath=("nnan",))

    return float64(vector), generate


@intrinsic
def count_less_equal(typing_context: Any, vector: Any, limit: Any) -> Any:
    """Return the number of lanes that are at most `limit`."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        limits, count = _broadcast(builder, arguments[1]), _INTEGERS.element(0)
        for register in _unpack(builder, arguments[0]):
            bits = builder.bitcast(builder.fcmp_ordered("<=", register, limits), ir.IntType(LANES))
            count = builder.add(count, builder.ctpop(builder.zext(bits, count.type)))
        return count

    return int64(vector, float64), generate


def _pack(builder: Any, registers: Iterable[Any]) -> Any:
    return cgutils.pack_array(builder, list(registers))


def _unpack(builder: Any, vector: Any) -> list[Any]:
    return cgutils.unpack_tuple(builder, vector)


def _broadcast(builder: Any, scalar: Any, lanes: int = LANES) -> Any:
    vector = ir.VectorType(scalar.type, lanes)(None)
    vector = builder.insert_element(vector, scalar, _INDICES.element(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INDICES.element, lanes)(None))


def _get_pointers(
    context: Any, builder: Any, matrix_type: Any, arguments: Any, width: int
) -> list[Any]:
    """Return a pointer for each register, given the arguments (matrix, row, column, ...)."""
    matrix, row, column = arguments[:3]
    array = context.make_array(matrix_type)(context, builder, matrix)

    def get_pointer(offset: int) -> Any:
        index = [row, builder.add(column, column.type(offset))]
        return cgutils.get_item_pointer(
            context, builder, matrix_type, array, index, False, context.enable_boundscheck
        )

    get_pointer(width - 1)  # for NUMBA_BOUNDSCHECK
    pointer_type = _REGISTER.as_pointer()
    return [builder.bitcast(get_pointer(start), pointer_type) for start in range(0, width, LANES)]
