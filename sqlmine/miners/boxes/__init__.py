"""Boxes with a high mean, by PRIM, and boxes that are denser than a reference."""
