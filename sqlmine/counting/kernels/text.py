"""A kernel that spells out codes. For millions of short texts it is several times quicker than Arrow's `take`."""

from sqlmine.counting.kernels.instructions import at, copy_lanes
from sqlmine.counting.kernels.jit import kernel
from sqlmine.support.arrays import Array

# What `copy_lanes` moves, and so how far past their ends the buffers must reach.
COPY_BYTES = 64


@kernel
def measure_text(starts: Array, codes: Array, ends: Array) -> int:
    """Write where each text will end, and return the total length."""
    end = ends[0] = 0
    for place in range(len(codes)):
        end += starts[at(codes[place] + 1)] - starts[at(codes[place])]
        ends[place + 1] = end
    return end


@kernel
def copy_text(starts: Array, text: Array, codes: Array, ends: Array, out: Array) -> None:
    for place in range(len(codes)):
        start, end = starts[at(codes[place])], ends[place]
        copy_lanes(text, start, out, end)
        for chunk in range(COPY_BYTES, ends[place + 1] - end, COPY_BYTES):
            copy_lanes(text, start + chunk, out, end + chunk)
