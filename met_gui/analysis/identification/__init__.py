"""Matching a model to a log: comparing the two, identifying the drives, and planning the experiment."""
