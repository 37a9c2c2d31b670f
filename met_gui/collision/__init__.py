"""Solid shapes, the distances between them, and the points at which they touch."""
