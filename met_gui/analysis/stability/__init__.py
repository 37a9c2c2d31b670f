"""A joint's loop and its margins, in one pose and over the workspace."""
