"""A TOML file that is being edited, with undo, and a save that keeps its comments and order.

    document = TomlDocument.open(path, parse_model_toml, kind="model")
    document.set(("joint", "elbow", "gearbox", "ratio"), 101)
    with document.edit("Swap the joints") as data:  # any number of changes to plain dicts and lists, as one step
        data["joint"].reverse()
    document.value  # what the reader makes of it
    document.save()

In a key path, a table in a list is picked by its place or by its ``name``.
"""

import os
import tomllib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

from met_gui.errors import ErrorCode, MetError, unknown_name, within
from met_gui.files.places import is_file, relative_path, resolve
from met_gui.files.toml_file import read_toml_text
from met_gui.files.toml_text import Inline, toml_text, write_toml_text
from met_gui.files.unpacked import lasting_path
from met_gui.paths import MANIPULATORS, RESOURCES

Keys = Sequence[str | int]
Data = dict[str, Any]
Value = TypeVar("Value")
_FREE_TABLES = ("arguments", "parameters", "channels", "variables")  # whose keys are the user's own words


def _step(node: Any, key: str | int) -> Any:
    """Return the key or the place in ``node`` that ``key`` picks, or None if there is none."""
    if isinstance(node, dict):
        return key if key in node else None
    if not isinstance(node, list):
        return None
    if isinstance(key, int):
        return key if -len(node) <= key < len(node) else None
    return next((k for k, each in enumerate(node) if isinstance(each, dict) and each.get("name") == key), None)


def get_at(data: Any, keys: Keys, default: Any = None) -> Any:
    for key in keys:
        if (step := _step(data, key)) is None:
            return default
        data = data[step]
    return data


def set_at(data: Any, keys: Keys, value: object) -> None:
    """Set a value, and make the tables on the way to it. None removes it."""
    if value is None:
        remove_at(data, keys)
        return
    key, *rest = keys
    if (step := key if isinstance(data, dict) else _step(data, key)) is None:
        raise unknown_name("table", key, [str(each.get("name", k)) for k, each in enumerate(data)])
    if rest:
        set_at(data.setdefault(step, {}) if isinstance(data, dict) else data[step], rest, value)
    else:
        data[step] = value


def remove_at(data: Any, keys: Keys) -> None:
    """Remove a value if it is there, and any table or list that is left empty by that."""
    if (step := _step(data, keys[0])) is None:
        return
    if len(keys) > 1:
        was_filled = bool(data[step])
        remove_at(data[step], keys[1:])
        if data[step] or not was_filled or isinstance(data, list):
            return
    del data[step]


def plain(value: Any) -> Any:
    """Return a copy made only of what TOML has. A key whose value is None is left out."""
    if type(value) in (float, int, bool) or isinstance(value, str):
        return value
    if type(value) is list:  # these come first since they are most of a file
        return [plain(each) for each in value]
    if isinstance(value, Mapping):
        entries = {key: plain(each) for key, each in value.items() if each is not None}
        return Inline(entries) if isinstance(value, Inline) else entries
    if isinstance(value, Real):
        return int(value) if isinstance(value, Integral) else float(value)
    return [plain(each) for each in value]


def rebased(value: Any, path_keys: Collection[str], old: Path, new: Path) -> Any:
    """Return a copy whose relative paths, which start from the folder ``old``, start from ``new``."""
    if isinstance(value, list):
        return [rebased(each, path_keys, old, new) for each in value]
    if not isinstance(value, dict):
        return value

    def from_new(text: str) -> str:
        path = Path(os.path.normpath(resolve(text, old.resolve())))
        return text if Path(text).is_absolute() else relative_path(lasting_path(path, new), new.resolve())

    moved = type(value)(value)
    for key, each in value.items():
        if key in path_keys and isinstance(each, list):  # of folders
            moved[key] = [*map(from_new, each)]
        elif key in path_keys and isinstance(each, str) and Path(each).suffix:  # a bundled name has none
            moved[key] = from_new(each)
        elif key not in _FREE_TABLES:
            moved[key] = rebased(each, path_keys, old, new)
    return moved


def is_bundled(path: Path) -> bool:
    return any(path.resolve().is_relative_to(folder.resolve()) for folder in (MANIPULATORS, RESOURCES))


@dataclass(frozen=True)
class _State(Generic[Value]):
    data: Data
    value: Value
    title: str = ""  # of the edit that led here
    gesture: object = None


class TomlDocument(Generic[Value]):
    """A file's values as plain data, and what its reader makes of them. An edit that it refuses changes nothing.

    ``read`` takes the text, the folder from which paths start, and a name for messages. The values of ``path_keys`` are
    paths, which follow a save into another folder.
    """

    def __init__(
        self,
        text: str,
        path: Path,
        read: Callable[[str, Path, str], Value],
        *,
        kind: str,
        on_disk: bool = False,
        path_keys: Collection[str] = ("file",),
    ) -> None:
        """Unless the text is ``on_disk`` there, ``path`` is only a name to offer, and where paths start from."""
        self.path, self.kind, self.on_disk = path.absolute(), kind, on_disk
        self.listeners: list[Callable[[], object]] = []  # called after each edit, undo, redo and save
        self.guard: Callable[[], object] = lambda: None  # called before each edit and save, which it may refuse
        self._read, self._path_keys, self._saved_text = read, path_keys, text
        value = read(text, self.path.parent, str(self.path))
        self._done = [_State(tomllib.loads(text.replace("\r\n", "\n").replace("\r", "\n")), value)]
        self._undone: list[_State[Value]] = []
        self._saved_data: Data | None = self.data

    @classmethod
    def open(
        cls, path: Path, read: Callable[[str, Path, str], Value], *, kind: str, path_keys: Collection[str] = ("file",)
    ) -> Self:
        return cls(read_toml_text(path, kind=kind), path, read, kind=kind, on_disk=True, path_keys=path_keys)

    @property
    def data(self) -> Data:
        """Only for reading."""
        return self._done[-1].data

    @property
    def value(self) -> Value:
        return self._done[-1].value

    @property
    def dirty(self) -> bool:
        return self.data != self._saved_data

    @property
    def has_own_file(self) -> bool:
        """Whether ``save`` needs no path. What comes with MET is never written to."""
        return self.on_disk and not is_bundled(self.path)

    @property
    def changed_on_disk(self) -> bool:
        if not (self.on_disk and is_file(self.path)):
            return False
        try:
            return read_toml_text(self.path, kind=self.kind) != self._saved_text
        except MetError:
            return True

    @property
    def undo_title(self) -> str:
        """Empty if there is nothing to undo."""
        return self._done[-1].title

    @property
    def redo_title(self) -> str:
        return self._undone[-1].title if self._undone else ""

    def get(self, keys: Keys, default: Any = None) -> Any:
        return get_at(self.data, keys, default)

    def set(self, keys: Keys, value: object, title: str = "", gesture: object = None) -> None:
        with self.edit(title or f"Set {keys[-1]}", gesture) as data:
            set_at(data, keys, value)

    def remove(self, keys: Keys, title: str = "") -> None:
        self.set(keys, None, title or f"Remove {keys[-1]}")

    def append(self, keys: Keys, value: object, title: str = "") -> None:
        self.set(keys, [*self.get(keys, []), value], title or f"Add {keys[-1]}")

    @contextmanager
    def edit(self, title: str, gesture: object = None) -> Iterator[Data]:
        """Yield a copy of the data to change. Edits in a row that share a ``gesture``, as in a drag, are one step."""
        self.guard()
        before = self._to_edit()
        yield (data := plain(before))
        if (data := plain(data)) == before:
            return
        try:
            value = self._read(toml_text(data), self.path.parent, str(self.path))
        except MetError as error:  # the file is not at fault
            raise MetError(str(error).removeprefix(f"{self.path}: "), error.code, error.remedy) from None
        if gesture is not None and gesture is self._done[-1].gesture:
            self._done.pop()
        self._done.append(_State(data, value, title, gesture))
        self._undone.clear()
        self._tell()

    def undo(self) -> None:
        if len(self._done) > 1:
            self._undone.append(self._done.pop())
            self._tell()

    def redo(self) -> None:
        if self._undone:
            self._done.append(self._undone.pop())
            self._tell()

    def mark_unsaved(self) -> None:
        """For work that no file holds yet, such as what was just flown."""
        self._saved_data = None
        self._tell()

    def save(self, path: Path | None = None, *, overwrite: bool = False) -> None:
        """Write the file whole or not at all. Only ``overwrite`` replaces anything but the text that was read."""
        from met_gui.files.toml_merge import merged_text  # tomlkit is slow to import

        self.guard()
        path = (path or self.path).absolute()
        is_own, moves = self.on_disk and path == self.path, path.parent != self.path.parent or not self.on_disk

        def moved(state: _State[Value]) -> _State[Value]:
            return replace(state, data=rebased(state.data, self._path_keys, self.path.parent, path.parent))

        data = moved(self._done[-1]).data if moves else self.data
        with within(f"cannot save {path}"):
            if path.suffix.casefold() != ".toml":
                raise MetError(f"a {self.kind} is saved as TOML; end the name with .toml")
            if is_bundled(path):
                raise MetError("that folder is part of MET; choose another")
            if is_own and not overwrite and self.changed_on_disk:
                raise MetError("it has changed on disk; reload it, or save under another name", ErrorCode.FILE_EXISTS)
            try:
                text = merged_text(self._saved_text, data)
            except MetError:
                if is_own:
                    raise
                text = toml_text(data)
        write_toml_text(text, path, overwrite=overwrite or is_own)
        if moves:
            self._done, self._undone = [*map(moved, self._done)], [*map(moved, self._undone)]
        self.path, self.on_disk, self._saved_text, self._saved_data = path, True, text, data
        self._tell()

    def _to_edit(self) -> Data:
        """Return what the next edit starts from."""
        return self.data

    def _tell(self) -> None:
        for listener in tuple(self.listeners):
            listener()
