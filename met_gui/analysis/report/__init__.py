"""The review report: one self-contained page about one run."""
