"""The life of the process, from the command line to the window and back."""
