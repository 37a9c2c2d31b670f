"""Rigid-body recursions on a tree, compiled. Vectors are in world axes, at each body's own origin."""
