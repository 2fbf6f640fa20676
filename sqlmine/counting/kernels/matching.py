"""Finds the patterns that cover each of a batch of transactions."""

import numpy as np

from sqlmine.counting.kernels.instructions import lowest_bit
from sqlmine.counting.kernels.jit import kernel
from sqlmine.counting.kernels.regions import grown
from sqlmine.support.arrays import Array


@kernel
def match_batch(
    starts: Array, held: Array, n_terms: int, offsets: Array, terms: Array, offers: Array, most: int
) -> tuple[Array, Array]:
    """For each transaction, the first `most` patterns that cover it: where its matches start, and the matches.

    Transaction t holds `held[starts[t]:starts[t + 1]]`, in which -1 is nothing. A pattern whose offer is a
    term, and not -1, passes over the transactions that hold that term or have been offered it.
    """
    size = len(starts) - 1
    words = (size + 63) // 64
    # Slot 0 stays empty, for the terms that no transaction holds.
    slot_of, offered_slot, n_slots = np.zeros(n_terms, np.int32), np.zeros(n_terms, np.int32), 1
    for term in held:
        if term >= 0 and not slot_of[term]:
            slot_of[term], n_slots = n_slots, n_slots + 1
    bitmaps, is_open = np.zeros((n_slots, words), np.int64), np.zeros(words, np.int64)
    for row in range(size):
        is_open[row >> 6] |= 1 << (row & 63)
        for term in held[starts[row] : starts[row + 1]]:
            if term >= 0:
                bitmaps[slot_of[term], row >> 6] |= 1 << (row & 63)
    offered, n_offered = np.zeros((16, words), np.int64), 1
    found, n_found, n_open = np.zeros((size, 2), np.int64), 0, size
    counts, cover = np.zeros(size + 1, np.int64), np.empty(words, np.int64)
    for pattern in range(len(offers)):
        offer, remaining = offers[pattern], 0
        own, given = (slot_of[offer], offered_slot[offer]) if offer >= 0 else (np.int32(0), np.int32(0))
        for word in range(words):
            cover[word] = is_open[word] & ~bitmaps[own, word] & ~offered[given, word]
            remaining |= cover[word]
        for place in range(offsets[pattern], offsets[pattern + 1]):
            if not remaining:
                break
            flip, remaining = np.int64(terms[place] >> 31), 0
            slot = slot_of[terms[place] ^ flip]
            for word in range(words):
                cover[word] &= bitmaps[slot, word] ^ flip
                remaining |= cover[word]
        if not remaining:
            continue
        if offer >= 0 and not given:
            offered, offered_slot[offer], n_offered = grown(offered, n_offered + 1), n_offered, n_offered + 1
        if n_found + size > len(found):
            found = grown(found, n_found + size)
        for word in range(words):
            bits = cover[word]
            if offer >= 0:
                offered[offered_slot[offer], word] |= bits
            while bits:
                row, bits = 64 * word + lowest_bit(bits), bits & (bits - 1)
                found[n_found, 0], found[n_found, 1], n_found = row, pattern, n_found + 1
                counts[row + 1] += 1
                if counts[row + 1] == most:
                    is_open[word], n_open = is_open[word] & ~(1 << (row & 63)), n_open - 1
        if not n_open:
            break
    for row in range(size):
        counts[row + 1] += counts[row]
    cursors, matches = counts.copy(), np.empty(n_found, np.int64)
    for place in range(n_found):
        matches[cursors[found[place, 0]]] = found[place, 1]
        cursors[found[place, 0]] += 1
    return counts, matches
