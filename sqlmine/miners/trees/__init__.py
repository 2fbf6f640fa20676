"""Decision trees: one grower, with the splits and the pruning of C4.5 and of CART."""
