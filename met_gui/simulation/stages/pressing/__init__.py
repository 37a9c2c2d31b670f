"""Operational-space control: a stage of the tick."""
