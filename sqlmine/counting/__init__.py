"""The index of a dataset, and the two spellings of counting over it: built-in SQL and kernels."""
