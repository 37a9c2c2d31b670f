"""Measuring the live joint, simulated or hardware, beside its prediction."""
