"""MET's own model format."""
