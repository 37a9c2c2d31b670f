"""The `met` command."""
