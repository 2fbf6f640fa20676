"""Machine operations that Numba does not offer, in LLVM's portable forms.

Left to itself, LLVM vectorises for long loops. Ours are a few vectors long, so these fix the width.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

ITEM_LANES = 16
WORD_LANES = 8

_ITEMS = ir.VectorType(ir.IntType(32), ITEM_LANES)
_WORDS = ir.VectorType(ir.IntType(64), WORD_LANES)
_REALS = ir.VectorType(ir.DoubleType(), WORD_LANES)

Instruction = Callable[..., int]

int64: Instruction = np.int64  # type: ignore[assignment]
"""Widens an integer. Numba would else compile a function again for a constant or a narrower argument."""


def _instruction(result: Any, *kinds: Any) -> Callable[[Callable[..., Any]], Instruction]:
    """Make an intrinsic of a function that emits its code. A None in `kinds` is an array, given as a pointer."""

    def wrap(emit: Callable[..., Any]) -> Instruction:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            values = [
                context.make_array(given)(context, builder, value).data if kind is None else value
                for kind, given, value in zip(kinds, signature.args, arguments, strict=True)
            ]
            return emit(builder, *values) or context.get_dummy_value()

        def typed(*given: Any) -> Any:
            return result(*(kind or each for kind, each in zip(kinds, given, strict=False))), generate

        # Numba reads the number of arguments from the function's own signature.
        by_arity = {
            1: lambda _, a: typed(a),
            2: lambda _, a, b: typed(a, b),
            4: lambda _, a, b, c, d: typed(a, b, c, d),
            5: lambda _, a, b, c, d, e: typed(a, b, c, d, e),
        }
        instruction: Instruction = intrinsic(by_arity[len(kinds)])
        return instruction

    return wrap


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [each.type for each in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _vector_at(builder: Any, kind: Any, array: Any, *offsets: Any) -> Any:
    for offset in offsets:
        array = builder.gep(array, [offset])
    return builder.bitcast(array, kind.as_pointer())


def _spread(builder: Any, kind: Any, value: Any) -> Any:
    single = builder.insert_element(kind(ir.Undefined), value, cgutils.int32_t(0))
    return builder.shuffle_vector(
        single, single, ir.VectorType(cgutils.int32_t, kind.count)([0] * kind.count)
    )


@_instruction(types.uint64, types.int64)
def at(builder: Any, index: Any) -> Any:
    """Marks an index as never negative, which spares Numba's test for wrapping around."""
    return index


@_instruction(types.int64, types.int64)
def popcount(builder: Any, word: Any) -> Any:
    return builder.ctpop(word)


@_instruction(types.int64, types.int64)
def lowest_bit(builder: Any, word: Any) -> Any:
    return builder.cttz(word, cgutils.false_bit)


@_instruction(types.none, None, types.int64)
def prefetch(builder: Any, array: Any, index: Any) -> None:
    """Start loading `array[index]`."""
    address = builder.bitcast(builder.gep(array, [index]), cgutils.voidptr_t)
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, *map(cgutils.int32_t, (0, 3, 1)))


@_instruction(types.int64, None, types.int64, types.int64, types.int64, types.int64)
def intersect_lanes(builder: Any, pool: Any, left: Any, right: Any, target: Any, words: Any) -> Any:
    """AND two bitmaps of whole lanes into a third. Returns the sum of `popcount(both[w]) << pool[w]`."""
    total = cgutils.alloca_once_value(builder, _WORDS(None))
    with cgutils.for_range_slice(builder, words.type(0), words, words.type(WORD_LANES)) as (word, _):
        first, second, shifts = (
            builder.load(_vector_at(builder, _WORDS, pool, *start, word), align=8)
            for start in ([left], [right], [])
        )
        both = builder.and_(first, second)
        builder.store(both, _vector_at(builder, _WORDS, pool, target, word), align=8)
        counts = builder.shl(_call(builder, f"llvm.ctpop.v{WORD_LANES}i64", _WORDS, both), shifts)
        builder.store(builder.add(builder.load(total), counts), total)
    return _call(builder, f"llvm.vector.reduce.add.v{WORD_LANES}i64", words.type, builder.load(total))


@_instruction(types.int64, None, types.int64, None, types.int64, types.int64)
def count_common(builder: Any, left: Any, left_start: Any, right: Any, right_start: Any, words: Any) -> Any:
    """The bits that two runs of words have in common."""
    total, whole = (
        cgutils.alloca_once_value(builder, _WORDS(None)),
        builder.and_(words, words.type(-WORD_LANES)),
    )

    def add(word: Any, load: Callable[[Any], Any]) -> None:
        first, second = (
            load(_vector_at(builder, _WORDS, *each, word))
            for each in ((left, left_start), (right, right_start))
        )
        counts = _call(builder, f"llvm.ctpop.v{WORD_LANES}i64", _WORDS, builder.and_(first, second))
        builder.store(builder.add(builder.load(total), counts), total)

    with cgutils.for_range_slice(builder, words.type(0), whole, words.type(WORD_LANES)) as (word, _):
        add(word, lambda place: builder.load(place, align=8))
    rest = builder.icmp_signed(
        "<", _WORDS(list(range(WORD_LANES))), _spread(builder, _WORDS, builder.sub(words, whole))
    )
    masked = f"llvm.masked.load.v{WORD_LANES}i64.p0"
    add(whole, lambda place: _call(builder, masked, _WORDS, place, cgutils.int32_t(8), rest, _WORDS(None)))
    return _call(builder, f"llvm.vector.reduce.add.v{WORD_LANES}i64", words.type, builder.load(total))


@_instruction(types.none, None, types.int64, types.int64, types.int64)
def swap_bits(builder: Any, words: Any, first: Any, second: Any, width: Any) -> None:
    """In WORD_LANES words from two places, swap the odd fields of `width` bits in the first with the even ones in the second."""
    places = [_vector_at(builder, _WORDS, words, each) for each in (first, second)]
    upper, lower = (builder.load(each, align=8) for each in places)
    # The even fields are all ones divided by 2^width + 1.
    evens = builder.udiv(width.type(-1), builder.add(builder.shl(width.type(1), width), width.type(1)))
    shift = _spread(builder, _WORDS, width)
    moved = builder.and_(builder.xor(builder.lshr(upper, shift), lower), _spread(builder, _WORDS, evens))
    builder.store(builder.xor(upper, builder.shl(moved, shift)), places[0], align=8)
    builder.store(builder.xor(lower, moved), places[1], align=8)


@_instruction(types.none, None, None, types.int64, types.int64)
def add_chosen(builder: Any, totals: Any, values: Any, start: Any, word: Any) -> None:
    """Add those of the 64 values from `start` whose bit is set to the first WORD_LANES totals, and their
    squares to the next."""
    sums, squares = (_vector_at(builder, _REALS, totals, word.type(at)) for at in (0, WORD_LANES))
    masks = [
        builder.trunc(builder.lshr(word, word.type(bit)), ir.IntType(WORD_LANES))
        for bit in range(0, 64, WORD_LANES)
    ]
    chosen = [
        builder.select(
            builder.bitcast(mask, ir.VectorType(cgutils.bool_t, WORD_LANES)),
            builder.load(_vector_at(builder, _REALS, values, start, word.type(part * WORD_LANES)), align=8),
            _REALS(None),
        )
        for part, mask in enumerate(masks)
    ]
    for target, parts in ((sums, chosen), (squares, [builder.fmul(each, each) for each in chosen])):
        while len(parts) > 1:
            parts = [builder.fadd(*pair) for pair in zip(parts[::2], parts[1::2], strict=True)]
        builder.store(builder.fadd(builder.load(target, align=8), parts[0]), target, align=8)


@_instruction(types.none, None, types.int64, None, types.int64)
def copy_lanes(builder: Any, source: Any, start: Any, target: Any, end: Any) -> None:
    """Copy 64 bytes, which are ITEM_LANES items, from `source[start:]` to `target[end:]`."""
    lanes = builder.load(_vector_at(builder, _ITEMS, source, start), align=1)
    builder.store(lanes, _vector_at(builder, _ITEMS, target, end), align=1)


@_instruction(types.int32, None, types.int64, types.int64, types.int32)
def insert_lanes(builder: Any, items: Any, start: Any, end: Any, item: Any) -> Any:
    """Copy ITEM_LANES sorted integers from `start` to `end` with one more in its place. Returns the greatest,
    which no longer fits."""

    def pick(order: str, first: Any, second: Any) -> Any:
        return builder.select(builder.icmp_signed(order, first, second), first, second)

    old = builder.load(_vector_at(builder, _ITEMS, items, start), align=4)
    new = _spread(builder, _ITEMS, item)
    shifted = builder.shuffle_vector(old, new, _ITEMS([ITEM_LANES, *range(ITEM_LANES - 1)]))
    builder.store(pick("<", old, pick(">", shifted, new)), _vector_at(builder, _ITEMS, items, end), align=4)
    return pick(">", builder.extract_element(old, cgutils.int32_t(ITEM_LANES - 1)), item)
