"""Engines run queries and own the scratch tables of one call."""
