"""Queries that read files, as people really save them."""
