"""A worker process: a plan and then cases come in on standard input, and outcomes go out, all pickled."""

import os
import pickle
import queue
import sys
import threading
from typing import BinaryIO

from met_gui.terminal import guard_terminal, take_standard_input


def _listen(stream: BinaryIO, inbox: queue.Queue[bytes]) -> None:
    """However the command ends, its end of the pipe closes. The kernels release the GIL, so this sees it at once."""
    try:
        while True:
            inbox.put(pickle.load(stream))
    finally:
        os._exit(0)


def main() -> None:
    inbox: queue.Queue[bytes] = queue.Queue()
    threading.Thread(target=_listen, args=(take_standard_input(), inbox), daemon=True).start()
    guard_terminal()
    replies, sys.stdout = sys.stdout.buffer, sys.stderr

    def reply(message: object) -> None:
        try:
            replies.write(pickle.dumps(message))
            replies.flush()
        except OSError:
            os._exit(0)

    from met_gui.analysis.studies.case import build_name, run_case

    plan = pickle.loads(inbox.get())
    reply(build_name())
    while True:
        reply(run_case(plan, pickle.loads(inbox.get())))


if __name__ == "__main__":
    main()
