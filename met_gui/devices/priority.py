"""Scheduling for the processes that must answer in time."""

import contextlib
import os
import sys


def ask_for_priority() -> None:
    """Run above the window and below the tick, where that is allowed."""
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_RR, os.sched_param(5))
