"""Motions made of a few sines and cosines: the design, its fit, what it asks of an arm, and its file."""
