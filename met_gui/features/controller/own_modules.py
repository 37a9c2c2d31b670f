"""Importing private copies of the user's own modules, so that a repeat neither sees nor changes their variables."""

import builtins
import sys
from collections.abc import Sequence
from importlib.machinery import NamespaceLoader, SourceFileLoader
from importlib.util import module_from_spec, resolve_name
from pathlib import Path
from types import ModuleType
from typing import Any

_NEVER_COPIED = {*sys.stdlib_module_names, "__main__", "met_gui"}


def _is_users(module: ModuleType) -> bool:
    """Whether it is Python source that is not installed."""
    spec = getattr(module, "__spec__", None)
    if not (spec and isinstance(spec.loader, SourceFileLoader | NamespaceLoader)):
        return False
    folders = {part for place in spec.submodule_search_locations or [spec.origin] for part in Path(place).parts}
    return spec.name.partition(".")[0] not in _NEVER_COPIED and folders.isdisjoint({"site-packages", "dist-packages"})


class OwnModules:
    """Code that runs with these ``builtins`` gets a new copy of each of the user's modules that it imports."""

    def __init__(self) -> None:
        self.builtins = vars(builtins) | {"__import__": self._import}
        self._copies: dict[str, ModuleType] = {}

    def _import(
        self, name: str, scope: Any = None, local: Any = None, fromlist: Sequence[str] | None = (), level: int = 0
    ) -> ModuleType:
        shared = builtins.__import__(name, scope, local, fromlist or (), level)
        if not _is_users(shared):
            return shared
        name = resolve_name("." * level + name, scope["__package__"]) if level else name
        for each in (name, *(f"{name}.{member}" for member in fromlist or ())):
            if each in sys.modules:
                self._copy(each)
        return self._copy(shared.__name__)

    def _copy(self, name: str) -> ModuleType:
        package, _, member = name.rpartition(".")
        parent, shared = self._copy(package) if package else None, sys.modules[name]
        if name not in self._copies:
            self._copies[name] = shared
            if _is_users(shared) and (spec := shared.__spec__) and spec.loader:
                self._copies[name] = module = module_from_spec(spec)
                vars(module)["__builtins__"] = self.builtins
                spec.loader.exec_module(module)
            if parent:
                setattr(parent, member, self._copies[name])
        return self._copies[name]
