"""Edits to the data of a model file, as Build makes them. The ordinary reader checks the result."""
