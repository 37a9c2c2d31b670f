"""Steering the tool: a stage of the tick."""
