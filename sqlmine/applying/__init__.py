"""Applies patterns to other rows: counts them, matches them, recommends and predicts."""
