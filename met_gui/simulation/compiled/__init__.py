"""The loop and its tick, which are compiled and never take the GIL."""
