"""Small helpers that the workspaces share, for refusals, enabling, keys and layout."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from PySide6.QtCore import QObject
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QGridLayout, QWidget

from met_gui.console.workspaces.layout import Workspaces
from met_gui.errors import MetError


@contextmanager
def reporting(report: Callable[[str], object]) -> Iterator[None]:
    """Give the message of a ``MetError`` to ``report``, and carry on after the block."""
    try:
        yield
    except MetError as error:
        report(str(error))


def enable(*controls: QAction | QWidget, when: bool) -> None:
    for control in controls:
        control.setEnabled(when)


class BorrowedKeys(QObject):
    """Gives some of the window's keys, such as those for undo and saving, to one workspace while it is open."""

    def __init__(self, workspaces: Workspaces, name: str, keys: dict[str, QAction]) -> None:
        super().__init__(workspaces)
        self._window, self._name = workspaces.parent(), name
        self._keys = {QKeySequence(key): each for key, each in keys.items()}
        self._lenders: list[tuple[QAction, QKeySequence]] = []
        workspaces.leaving.connect(self._give_back)
        workspaces.entered.connect(self._borrow)

    def _give_back(self) -> None:
        for borrower in self._keys.values():
            borrower.setShortcut(QKeySequence())
        for lender, key in self._lenders:
            lender.setShortcut(key)
        self._lenders = []

    def _borrow(self, workspace: str) -> None:
        if workspace == self._name and self._window:
            actions = self._window.findChildren(QAction)
            self._lenders = [(each, each.shortcut()) for each in actions if each.shortcut() in list(self._keys)]
            for lender, _ in self._lenders:
                lender.setShortcut(QKeySequence())
            for key, borrower in self._keys.items():
                borrower.setShortcut(key)


def wide(widget: QWidget, share: int = 1) -> QWidget:
    """Give a widget a share of the spare width of its row."""
    policy = widget.sizePolicy()
    policy.setHorizontalStretch(share)
    widget.setSizePolicy(policy)
    return widget


def grid_of(widgets: Iterable[QWidget], columns: int, owner: QWidget | None = None) -> QGridLayout:
    """Lay widgets out in reading order, with so many to a line."""
    grid = QGridLayout(owner)
    grid.setContentsMargins(0, 0, 0, 0)
    for place, widget in enumerate(widgets):
        grid.addWidget(widget, *divmod(place, columns))
    return grid
