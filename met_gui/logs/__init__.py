"""Logs from real rigs: reading their tables, mapping columns to joints, and resampling them."""
