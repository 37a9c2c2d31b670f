"""Solids in every workspace: their clearance and touches, and the check of a move before it runs."""
