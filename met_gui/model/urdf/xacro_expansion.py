"""Expanding xacro with ROS's own processor, but with MET's way of finding packages."""

import glob
import importlib.util
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from xml.dom import minidom
from xml.parsers.expat import ExpatError

from met_gui.errors import MetError
from met_gui.files.places import is_file
from met_gui.model.mesh_files import PICK_PACKAGE
from met_gui.model.remarks import Remarks, list_names
from met_gui.model.urdf.document import malformed_xml, read_xml_bytes
from met_gui.model.urdf.packages import FileFinder

MAX_EXPANDED = {"macro calls": 10_000, "elements": 200_000}

_FIND = re.compile(r"\$\(\s*find(?:-pkg-share)?\s+(\S+?)\s*\)")
_ARGUMENT = re.compile(r"\$\(\s*arg\s+(\S+?)\s*\)")


def expand_xacro(path: Path, finder: FileFinder, arguments: Mapping[str, str], remarks: Remarks) -> bytes:
    """Return the URDF that a xacro file expands to."""
    return _Expansion(path, finder, arguments, remarks).run()


def _private_xacro() -> Any:
    """Return a new copy of the xacro module.

    It keeps its state in globals, so a copy for each file lets nothing leak between loads or threads, and lets its
    functions be replaced without touching a script's own ``import xacro``.
    """
    spec = importlib.util.find_spec("xacro")
    if spec is None or spec.loader is None:
        raise MetError("the xacro package is not installed; install MET again, or expand the file to URDF first")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _silence(*_arguments: object, **_options: object) -> None:
    """Take the place of xacro's printing."""


class _Expansion:
    def __init__(self, path: Path, finder: FileFinder, arguments: Mapping[str, str], remarks: Remarks) -> None:
        self._path = path
        self._finder = finder
        self._remarks = remarks
        self._arguments = {name: str(value) for name, value in arguments.items()}
        self._arguments_known: set[str] = set()
        self._macros: list[str] = []
        self._references: dict[str, str] = {}  # each included path, as its file wrote it
        self._expanded = dict.fromkeys(MAX_EXPANDED, 0)

        self._xacro = xacro = _private_xacro()
        self._plain_substitute, xacro.eval_extension = xacro.eval_extension, self._substitute
        self._plain_expand_element, xacro.handle_macro_call = xacro.handle_macro_call, self._expand_element
        xacro.abs_filename_spec = self._absolute
        xacro.get_include_files = self._included_files
        xacro.parse = self._parse_included
        xacro.print = _silence
        xacro.warning = xacro.error = _silence  # these concern the file's style, such as deprecated names
        xacro._global_symbols = xacro.create_global_symbols()  # expressions must see the replacements too
        for function in ("message", "warning", "error"):
            xacro._global_symbols["xacro"].update({function: self._remark})

    def _remark(self, *words: object, **_options: object) -> str:
        self._remarks.add("The xacro file says: {}.", " ".join(map(str, words)).rstrip("."))
        return ""

    def run(self) -> bytes:
        document = self._parse(self._path)
        self._xacro.init_stacks(str(self._path))
        try:
            self._xacro.process_doc(document, mappings=dict(self._arguments))
            urdf = document.toxml("utf-8")
        except Exception as error:  # the file's expressions can raise anything
            raise MetError(self._location() + _explanation(error)) from error
        root = document.documentElement
        if self._macros and root is not None and not any(node.nodeName == "link" for node in root.childNodes):
            raise MetError(
                f"the file defines a macro ({list_names(self._macros)}) and no links; "
                "open the xacro file that includes this one and calls the macro"
            )
        for name in self._arguments:
            if name not in self._arguments_known:
                self._remarks.add("The file has no xacro argument called {}, so the value given is not used.", name)
        return urdf

    def _location(self) -> str:
        current = Path(self._xacro.filestack[-1])
        places = [] if current == self._path else [f"in {current}"]
        if self._xacro.macrostack:
            places.append(f"in macro {self._xacro.macrostack[-1].body.getAttribute('name')!r}")
        return ", ".join(places) + ": " if places else ""

    def _substitute(self, text: str) -> str:
        if match := _FIND.fullmatch(text):
            # Looked up only with the rest of the path, so that a missing package of meshes does not stop the load.
            return f"package://{match[1]}"
        if match := _ARGUMENT.fullmatch(text):
            self._arguments_known.add(match[1])
            if match[1] not in self._xacro.substitution_args_context["arg"]:
                raise MetError(f"the xacro argument {match[1]!r} has no default; give it a value")
        return str(self._plain_substitute(text))

    def _expand_element(self, node: minidom.Element, macros: object, symbols: object) -> bool:
        kind = "macro calls" if node.tagName.startswith("xacro:") else "elements"
        self._expanded[kind] += 1
        if self._expanded[kind] > MAX_EXPANDED[kind]:
            raise MetError(f"it expands to more than the limit of {MAX_EXPANDED[kind]:,} {kind}; check its loops")
        return bool(self._plain_expand_element(node, macros, symbols))

    def _absolute(self, reference: str) -> str:
        return str(self._finder.locate(reference, Path(self._xacro.filestack[-1]).parent))

    def _included_files(self, template: str, symbols: object) -> Iterator[str]:
        reference = str(self._xacro.eval_text(template, symbols))
        path = self._absolute(reference)
        if is_file(Path(path)) or not glob.has_magic(Path(path).name):
            self._references[path] = reference
            yield path
        elif matches := sorted(Path(path).parent.glob(Path(path).name)):
            yield from map(str, matches)
        else:
            self._remarks.add("No file matches the include {}, so part of the model may be missing.", reference)

    def _parse_included(self, _stream: None, filename: str) -> minidom.Document:
        if is_file(Path(filename)):
            return self._parse(Path(filename))
        self._xacro.filestack.pop()
        reference = self._references.get(filename, filename)
        if package := self._finder.missing_package(reference):
            advice = f"package {package!r} was not found; {PICK_PACKAGE}, or add that to ROS_PACKAGE_PATH"
        else:
            advice = f"put it at {filename}, or correct the name"
        # In this wrapping, xacro lets an include that is marked optional pass.
        raise self._xacro.XacroException(exc=_MissingIncludeError(f"the include {reference} is missing; {advice}"))

    def _parse(self, path: Path) -> minidom.Document:
        try:
            document = minidom.parseString(read_xml_bytes(path))
        except (ExpatError, LookupError, ValueError) as error:
            if "unbound prefix" in str(error):
                advice = 'declare it on <robot>, as in xmlns:xacro="http://www.ros.org/wiki/xacro"'
                raise MetError(f"a tag's prefix is not declared ({error}); {advice}") from error
            raise malformed_xml(error) from error
        if document.doctype and re.search(r"\b(SYSTEM|PUBLIC)\b", document.doctype.internalSubset or ""):
            raise MetError("external XML entities are not read; use <xacro:include> instead")
        for node in _elements(document):
            if node.tagName == "xacro:macro":
                self._macros.append(node.getAttribute("name"))
            elif node.tagName == "xacro:arg":
                self._arguments_known.add(node.getAttribute("name"))
        return document


class _MissingIncludeError(OSError, MetError):
    pass


def _elements(document: minidom.Document) -> Iterator[minidom.Element]:
    """Yield every element, without the recursion that a deeply nested file would overflow."""
    waiting: list[Any] = [document]
    while waiting:
        node = waiting.pop()
        if isinstance(node, minidom.Element):
            yield node
        waiting += reversed(node.childNodes)


def _explanation(error: BaseException) -> str:
    cause = error
    while isinstance(wrapped := getattr(cause, "exc", None), BaseException):
        cause = wrapped
    if isinstance(cause, MetError):
        return str(cause)
    if isinstance(cause, RecursionError):
        return "macros or includes nest too deeply; check for one that calls or includes itself"
    if isinstance(cause, FileNotFoundError):
        return f"{cause.filename} is missing; {PICK_PACKAGE}, or correct the name"
    return f"xacro cannot expand it: {' '.join(str(error).split()) or type(error).__name__}; correct that in the file"
