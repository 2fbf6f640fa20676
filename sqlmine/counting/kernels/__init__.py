"""Numba functions over plain arrays. Importing these modules imports Numba, so do it on first use.

Each kernel is serial and releases the GIL. Threads come from the caller, since Numba's own threading
layers do not survive a fork or two callers at once.
"""
