"""The faces that scripts use."""
