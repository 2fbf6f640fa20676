"""One method each: search and pruning over arrays. Miners ask a counter, and write no SQL."""
