"""Build's panel: a tab for each page, and the one Undo, Redo and Save."""

from collections.abc import Callable, Mapping
from typing import Any

from PySide6.QtCore import QObject, QTimer
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QStackedWidget, QTabBar, QWidget

from met_gui.console import theme
from met_gui.console.formatting import menu_text
from met_gui.console.widgets.parts import Readout, action, button, describe, row, vbox
from met_gui.console.workspaces.build.editor import WORKSPACE, BuildEditor, BuildPage
from met_gui.console.workspaces.common import enable, reporting
from met_gui.files.toml_document import TomlDocument

PageMaker = Callable[[BuildEditor], BuildPage]


class BuildActions(QObject):
    """They act on the document of the page that is on top."""

    def __init__(self, editor: BuildEditor) -> None:
        super().__init__(editor)
        self.document: TomlDocument[Any] | None = None
        self.page: BuildPage | None = None
        files = editor.context.files
        self.undo = action(self, "&Undo", "Take back the last edit", self._on(TomlDocument.undo), icon="undo")
        self.redo = action(self, "&Redo", "Make that edit again", self._on(TomlDocument.redo), icon="redo")
        self.save = editor.action(
            "&Save", "Save this page's file, keeping its comments", self._saving(files.saver.save)
        )
        tip = "Save this page's file under another name"
        self.save_as = editor.action("Save &as…", tip, self._saving(files.saver.save_as))
        self.follow(None)

    def follow(self, document: TomlDocument[Any] | None) -> None:
        self.document = document
        titles = (document.undo_title, document.redo_title) if document else ("", "")
        for each, verb, title in zip((self.undo, self.redo), ("&Undo", "&Redo"), titles, strict=True):
            each.setText(f"{verb} {menu_text(title[:1].lower() + title[1:])}".strip())
            each.setEnabled(bool(title))
        enable(self.save, self.save_as, when=document is not None)

    def _on(self, act: Callable[[TomlDocument[Any]], object]) -> Callable[[], object]:
        return lambda: self.document and act(self.document)

    def _saving(self, save: Callable[[TomlDocument[Any]], object]) -> Callable[[], object]:
        return lambda: self.page.before_saving(self._on(save)) if self.page else None


class BuildPanel(QWidget):
    def __init__(self, editor: BuildEditor, actions: BuildActions, makers: Mapping[str, PageMaker]) -> None:
        super().__init__()
        self.editor, self.commands, self._makers = editor, actions, makers
        self._pages: dict[str, BuildPage] = {}
        self.tabs, self._stack = QTabBar(expanding=False, usesScrollButtons=False), QStackedWidget()
        self.tabs.setProperty("role", "pages")
        describe(self.tabs, "Pages", "What to build")
        for title in makers:
            self.tabs.addTab(title)
        self.file = Readout("File", "The file that this page edits", theme.text_font(0.9), right=True)
        buttons = button(actions.undo, "flat"), button(actions.redo, "flat"), button(actions.save)
        bar = row(self.tabs, (self.file, 1), *buttons, margins=(8, 0, 8, 0), spacing=4)
        vbox(self, bar, (self._stack, 1), spacing=6)
        self.tabs.currentChanged.connect(self._turn)
        editor.changed.connect(self._refresh)
        editor.context.workspaces.entered.connect(self._turn)
        self._turn()

    def page(self, title: str) -> BuildPage:
        """Bring a page on top, and return it."""
        self.tabs.setCurrentIndex(list(self._makers).index(title))
        return self._top()

    def showEvent(self, event: QShowEvent) -> None:
        QTimer.singleShot(0, self, self._follow_sight)

    def hideEvent(self, event: QHideEvent) -> None:
        QTimer.singleShot(0, self, self._follow_sight)

    def _follow_sight(self) -> None:
        """With the panel closed, as in a presentation, the view has the running arm."""
        context = self.editor.context
        if context.window.isVisible() and context.workspaces.current == WORKSPACE:
            with reporting(context.report):
                self.editor.set_previewing(not context.workspaces.docks[WORKSPACE].isHidden() and self._top().previews)

    def _top(self) -> BuildPage:
        title = list(self._makers)[self.tabs.currentIndex()]
        if title not in self._pages:
            self._pages[title] = self._makers[title](self.editor)
            self._stack.addWidget(self._pages[title])
        return self._pages[title]

    def _turn(self) -> None:
        self.editor.settle()
        is_open = self.editor.context.workspaces.current == WORKSPACE
        with reporting(self.editor.context.report):
            self.editor.set_previewing(is_open and self._top().previews)
            self._stack.setCurrentWidget(self._top())
            self._refresh()

    def _refresh(self) -> None:
        page = self._stack.currentWidget()
        if not isinstance(page, BuildPage):
            return
        self.commands.page = page
        self.commands.follow(document := page.document)
        page.refresh()
        if document is None:
            self.file.show_text("")
        else:
            name = document.path.name if document.has_own_file else "no file of its own"
            tip = str(document.path) if document.has_own_file else "Save asks for a new TOML file"
            self.file.show_text(f"● {name}" if document.dirty else name, "text" if document.dirty else "muted", tip)
