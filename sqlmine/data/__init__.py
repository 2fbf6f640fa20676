"""Turns any source, in any shape, into numbered items and a query that codes its rows."""
