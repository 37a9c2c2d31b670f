"""Bases, payloads, constraints and flexible links: a stage of the tick."""
