"""Recordings on show: played back, or laid over another run."""
