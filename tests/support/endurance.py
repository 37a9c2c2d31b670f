"""Hard use of a console window, and a census of what the process holds."""

import gc
import os
import threading
import time
from collections import Counter
from pathlib import Path

from PySide6.QtCore import QCoreApplication, QEvent, QObject
from PySide6.QtWidgets import QApplication

from met_gui.console.jobs import Job
from support.console_bench import spin


def wait_until(condition):
    deadline = time.monotonic() + 120  # it only ends a hang
    while not condition():
        assert time.monotonic() < deadline
        spin(0.01)


def has_no_jobs(window):
    QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    return not (window.findChildren(Job) or any(thread.name == "met-job" for thread in threading.enumerate()))


def open_arm(window, file):
    before = window.runs.arm
    window.files.open(str(file))
    wait_until(lambda: window.runs.arm is not before)


def visit_workspace(window, name):
    """Bring up each of its panels, then float one, close it, and reset the layout."""
    workspaces = window.workspaces
    workspaces.enter(name)
    docks = [dock for dock in workspaces.docks.values() if not dock.isHidden()]
    for dock in docks:
        dock.raise_()
        QApplication.processEvents()
    docks[-1].setFloating(True)
    QApplication.processEvents()
    docks[-1].close()
    workspaces.reset.trigger()
    QApplication.processEvents()


def engage_an_emulator(window):
    window.workspaces.enter("Hardware")
    engagement = window.hardware.engagement
    window.hardware.panel.form.role.setCurrentText("follower")
    window.hardware.panel.form.emulate.trigger()
    wait_until(engagement.begin.isEnabled)
    engagement.begin.trigger()
    engagement.confirm.trigger()
    wait_until(lambda: window.session.engaged_routes)


def live_objects():
    """Count Python's objects by class, once all that is due to be deleted has been."""
    for _ in range(2):
        QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        gc.collect()
    return Counter(map(type, gc.get_objects()))


def qt_objects(window):
    return Counter(each.metaObject().className() for each in window.findChildren(QObject))


def process_holdings():
    """Linux only."""
    own = Path("/proc/self")
    threads = list((own / "task").iterdir())
    return {
        "MB": int((own / "statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") // 2**20,
        "threads": len(threads),
        "child processes": sum(len((thread / "children").read_text().split()) for thread in threads),
        "open files": len(list((own / "fd").iterdir())),
    }
