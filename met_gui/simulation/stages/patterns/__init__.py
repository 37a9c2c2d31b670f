"""Harmonic patterns: a stage of the tick."""
