"""Errors that MET did not expect: a sentence for the user, and the traceback for a log."""

import time
import traceback

from met_gui.console.preferences import settings_folder
from met_gui.errors import MetError

_LONGEST_LOG = 1_000_000  # bytes; an error in a timer repeats at every frame


def explain(error: BaseException) -> str:
    if isinstance(error, MetError):
        return str(error)
    summary, log = f"MET met an error of its own ({type(error).__name__}: {error})", settings_folder() / "errors.log"
    try:
        log.parent.mkdir(parents=True, exist_ok=True)
        full = log.exists() and log.stat().st_size > _LONGEST_LOG
        with log.open("w" if full else "a", encoding="utf-8", errors="replace") as stream:
            stream.write(f"{time.ctime()}\n{''.join(traceback.format_exception(error))}\n")
    except OSError:
        return summary
    return f"{summary}; to report it, send {log}"
