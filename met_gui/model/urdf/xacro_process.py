"""The child process that expands a xacro with ROS's own processor, but with MET's rules for what it may read.

It takes one request as JSON on its standard input, and answers as JSON on its standard output. The file's
${expressions} and $(substitutions) are evaluated with no access to the environment or to Python's internals.
"""

import ast
import ctypes
import faulthandler
import glob
import json
import math
import os
import re
import signal
import string
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from types import CodeType
from typing import Any
from xml.dom import minidom
from xml.etree.ElementTree import Element
from xml.parsers.expat import ExpatError, errors

import xacro
from xacro.substitution_args import convert_value

from met_gui.errors import ErrorCode, MetError, one_line
from met_gui.files.places import is_file
from met_gui.model.notes import Remarks, list_names
from met_gui.model.urdf.document import (
    MAX_XML_BYTES,
    check_spelling,
    drawn_tag,
    malformed_xml,
    parse_xml,
    read_xml_bytes,
    require_plain_robot,
)
from met_gui.model.urdf.packages import ROS_PATHS, Confinement, FileFinder

_PLAIN_TYPES = (str, bytes, int, float, complex, list, tuple, dict, set, frozenset, range, slice)
_ATTRIBUTE = "__attribute"  # no expression can spell it
_DEFAULTS_USED = (
    "A xacro does not read the environment, so it has its default for {}. To set one, give it as a xacro argument."
)


def _attribute(value: Any, name: str) -> Any:
    """Return ``value.name`` if it is a property, a key from YAML, or a public attribute of plain data.

    Any other attribute, such as a function's globals or a generator's frame, leads to all of Python.
    """
    if isinstance(value, xacro.NameSpace) and (name in value or not hasattr(dict, name)):
        return xacro.NameSpace.__getattr__(value, name)
    if isinstance(value, xacro.YamlDictWrapper) and not hasattr(dict, name):
        return xacro.YamlDictWrapper.__getattr__(value, name)
    if name in ("format", "format_map") and (value is str or isinstance(value, str)):
        method: Callable[..., str] = _format if name == "format" else _format_map
        return method if value is str else partial(method, value)
    for kind in _PLAIN_TYPES:
        if (value is kind or isinstance(value, kind)) and not name.startswith("_") and name in vars(kind):
            return getattr(value, name)
    raise MetError(f"an expression asks a {type(value).__name__} for .{name}, which a xacro cannot use; remove that")


class _Formatter(string.Formatter):
    """str.format, but for fields such as {0.name}, which read attributes."""

    def get_field(self, field_name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        if "." in field_name:
            raise MetError(f"the format field {{{field_name}}} reads an attribute; pass the value itself to format")
        return super().get_field(field_name, args, kwargs)


def _format(template: str, /, *values: object, **named: object) -> str:
    return _Formatter().vformat(template, values, named)


def _format_map(template: str, named: Mapping[str, object], /) -> str:
    return _Formatter().vformat(template, (), named)


class _AttributeGuard(ast.NodeTransformer):
    """Rewrites every ``value.name`` as a call of ``_attribute``."""

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        return ast.Call(ast.Name(_ATTRIBUTE, ast.Load()), [self.visit(node.value), ast.Constant(node.attr)], [])

    def visit_Name(self, node: ast.Name) -> ast.AST:
        if node.id.startswith("__"):
            raise MetError(f"an expression uses the name {node.id}, which a xacro cannot use; remove that")
        return node


@cache
def _compiled(expression: str) -> CodeType:
    tree = _AttributeGuard().visit(ast.parse(expression.strip(), "<expression>", "eval"))
    code: CodeType = compile(ast.fix_missing_locations(tree), "<expression>", "eval")
    return code


def _type_of(value: object) -> type:
    if isinstance(value, type):  # the type of a type makes new classes
        raise MetError("an expression asks for the type of a type, which a xacro cannot use; remove that")
    return type(value)


class Expressions:
    """Evaluates a xacro's ${expressions}, with access to attributes restricted."""

    def __init__(self) -> None:
        self._scopes: list[dict[str, Any]] = []

    def safe_builtins(self) -> dict[str, object]:
        """Return what replaces the two functions in xacro's ``python`` namespace that could open any object."""
        return {"type": _type_of, "vars": lambda: self._scopes[-1]}

    def evaluate(self, expression: str, symbols: dict[str, Any]) -> Any:
        symbols.update(__builtins__={_ATTRIBUTE: _attribute})
        self._scopes.append(symbols)
        try:
            return eval(_compiled(expression), symbols)
        finally:
            self._scopes.pop()


class Substitutions:
    """Evaluates $(substitutions). ``given`` are the user's arguments, which also stand for environment variables."""

    def __init__(self, folder: Path, given: Mapping[str, str], expressions: Expressions, remarks: Remarks) -> None:
        self._folder, self._given, self._expressions, self._remarks = folder, given, expressions, remarks
        self.names_known: set[str] = set()  # of the arguments and variables that the file declares or asks for

    def substitute(self, text: str) -> str:
        """Return what ``$(command words)`` stands for."""
        match text[2:-1].split():
            case ["find" | "find-pkg-share", package]:
                return _find(package)
            case ["arg", name]:
                return self._argument(name)
            case ["env", name]:
                return self._variable(name)
            case ["optenv", name, *default]:
                return self._variable(name, " ".join(default))
            case ["eval", _, *_]:
                return self._evaluate(text[2:-1].split(None, 1)[1])
            case ["dirname"]:
                return _dirname()
            case ["cwd"]:
                self._remarks.add("{} is taken to be the model's folder.", "$(cwd)")
                return str(self._folder)
        raise MetError(
            f"{text} is not a substitution; write $(find PACKAGE), $(arg NAME), $(env NAME), $(optenv NAME DEFAULT) "
            "or $(eval EXPRESSION)"
        )

    def _argument(self, name: str) -> str:
        self.names_known.add(name)
        if name not in (arguments := xacro.substitution_args_context["arg"]):
            raise MetError(f"the xacro argument {name!r} has no default; give it a value")
        return str(arguments[name])

    def _variable(self, name: str, default: str | None = None) -> str:
        self.names_known.add(name)
        if name in self._given:
            return self._given[name]
        if name in ROS_PATHS and name in os.environ:
            return os.environ[name]
        if default is None:
            raise MetError(
                f"it asks for the environment variable {name}, which a xacro may not read; to allow that, give the "
                f"value as a xacro argument (--arg {name}=VALUE, or arguments= in a script)"
            )
        if name not in ROS_PATHS:
            self._remarks.add(_DEFAULTS_USED, name)
        return default

    def _evaluate(self, expression: str) -> str:
        """As in roslaunch, the names are the arguments, a few functions and those of ``math``."""
        symbols = {name: convert_value(value, "auto") for name, value in xacro.substitution_args_context["arg"].items()}
        symbols |= {name: value for name, value in vars(math).items() if not name.startswith("_")}
        symbols |= {kind.__name__: kind for kind in (list, dict, map, str, float, int)}
        symbols |= {
            "true": True,
            "false": False,
            "find": _find,
            "dirname": _dirname,
            "arg": lambda name: convert_value(self._argument(name), "auto"),
            "env": lambda name: self._variable(name),
            "optenv": lambda name, default="": self._variable(name, default),
        }
        return str(self._expressions.evaluate(expression, symbols))


def _find(package: str) -> str:
    # Looked up only with the rest of the path, so that a missing package of meshes does not stop the load.
    return f"package://{package}"


def _dirname() -> str:
    return str(Path(xacro.filestack[-1]).parent)


_LONGEST_MESSAGE = 4000  # characters of a note or a refusal, which may quote the file
_SET_PARENT_DEATH_SIGNAL = 1
_NOT_READ = (
    "Meshes outside the model's packages and the folders given are not read: {}; "
    "pick the package's folder to allow them."
)


def main() -> None:
    request = json.load(sys.stdin.buffer)
    _limit_process(request["memory"], request["lifetime"], request["parent"])
    answer: dict[str, object]
    try:
        folders = [Path(folder) for folder in request["packages"]]
        answer = _Expansion(Path(request["path"]), folders, request["arguments"], request["most_expanded"]).run()
    except MetError as error:
        answer = {"refusal": [_shortened(str(error)), error.code, _shortened(error.remedy)]}
    except MemoryError:
        answer = {"out_of_memory": True}
    sys.stdout.write(json.dumps(answer))
    sys.stdout.flush()
    os._exit(0)  # freeing a large document takes seconds


def _limit_process(memory: int, lifetime: float, parent: int) -> None:
    """Allow ``memory`` more bytes, and end even if the parent is killed before it can end this process."""
    faulthandler.dump_traceback_later(lifetime, exit=True)  # its thread needs no GIL, which a huge power holds
    if sys.platform == "linux":
        import resource

        ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, ctypes.c_ulong(signal.SIGKILL), 0, 0, 0)
        if not Path(f"/proc/{parent}").exists():
            sys.exit(1)
        used = int(Path("/proc/self/statm").read_bytes().split()[0]) * resource.getpagesize()
        soft, hard = resource.getrlimit(resource.RLIMIT_AS)
        if soft == resource.RLIM_INFINITY or soft > used + memory:
            resource.setrlimit(resource.RLIMIT_AS, (used + memory, hard))


def _shortened(text: str) -> str:
    half = _LONGEST_MESSAGE // 2
    return text if len(text) <= _LONGEST_MESSAGE else f"{text[:half]} … {text[-half:]}"


def _silence(*_arguments: object, **_options: object) -> None:
    """Take the place of xacro's printing."""


class _Expansion:
    """One file's expansion. It replaces functions of the xacro module, so a process makes only one."""

    def __init__(
        self, path: Path, packages: list[Path], arguments: dict[str, str], most_expanded: Mapping[str, int]
    ) -> None:
        self._path, self._arguments, self._most_expanded = path, arguments, most_expanded
        self._remarks = Remarks()
        self._finder = FileFinder(path, packages, self._remarks)
        self._confinement = Confinement(path, self._finder, arguments.values())
        self._macros: list[str] = []
        self._references: dict[str, str] = {}  # each included path, as its file wrote it
        self._expanded = dict.fromkeys(most_expanded, 0)

        expressions = Expressions()
        self._substitutions = Substitutions(path.parent, arguments, expressions, self._remarks)
        self._plain_expand_element, xacro.handle_macro_call = xacro.handle_macro_call, self._expand_element
        xacro.eval_extension = self._substitutions.substitute
        xacro.safe_eval = expressions.evaluate
        xacro.abs_filename_spec = self._absolute  # load_yaml goes through it too
        xacro.get_include_files = self._included_files
        xacro.parse = self._parse_included
        xacro.print = _silence
        xacro.warning = xacro.error = _silence  # these concern the file's style, such as deprecated names
        xacro._global_symbols = xacro.create_global_symbols()  # expressions must see the replacements too
        xacro._global_symbols["python"].update(expressions.safe_builtins())
        xacro._global_symbols["xacro"].update(dict.fromkeys(("message", "warning", "error"), self._remark))

    def _remark(self, *words: object, **_options: object) -> str:
        self._remarks.add("The xacro file says: {}.", " ".join(map(str, words)).rstrip("."))
        return ""

    def run(self) -> dict[str, object]:
        """Return the URDF, the file of each mesh that is drawn, and the notes."""
        document = self._parse(self._path)
        xacro.init_stacks(str(self._path))
        try:
            xacro.process_doc(document, mappings=dict(self._arguments))
        except Exception as error:  # the file's expressions can raise anything
            found, place = _as_met_error(error), self._location()
            raise (found.at(place) if place else found) from error
        urdf = _text(document)
        robot = parse_xml(urdf)
        if self._macros and robot.find("link") is None:
            raise MetError(
                f"the file defines a macro ({list_names(self._macros)}) and no links; "
                "open the xacro file that includes this one and calls the macro"
            )
        for name in self._arguments:
            if name not in self._substitutions.names_known:
                self._remarks.add("The file has no xacro argument called {}, so the value given is not used.", name)
        require_plain_robot(robot, self._remarks)
        check_spelling(robot, self._remarks)
        meshes = self._meshes(robot)
        return {"urdf": urdf.decode(), "meshes": meshes, "notes": list(map(_shortened, self._remarks.sentences()))}

    def _meshes(self, robot: Element) -> dict[str, str]:
        meshes = {}
        for mesh in robot.iterfind(f"link/{drawn_tag(robot)}/geometry/mesh"):
            if (reference := mesh.get("filename", "")).strip() and reference not in meshes:
                path = self._finder.locate(reference)
                if is_file(path) and not self._confinement.allows(path, reference):
                    self._remarks.add(_NOT_READ, reference)
                    path = self._path / path.name  # below a file, so there can be no such mesh
                meshes[reference] = str(path)
        return meshes

    def _location(self) -> str:
        current = Path(xacro.filestack[-1])
        places = [] if current == self._path else [f"in {current}"]
        if xacro.macrostack:
            places.append(f"in macro {xacro.macrostack[-1].body.getAttribute('name')!r}")
        return ", ".join(places)

    def _expand_element(self, node: minidom.Element, macros: object, symbols: object) -> bool:
        kind = "macro calls" if node.tagName.startswith("xacro:") else "elements"
        self._expanded[kind] += 1
        if self._expanded[kind] > (limit := self._most_expanded[kind]):
            raise MetError(f"it expands to more than the limit of {limit:,} {kind}; check its loops")
        return bool(self._plain_expand_element(node, macros, symbols))

    def _absolute(self, reference: str) -> str:
        return self._allowed(self._finder.locate(reference, Path(xacro.filestack[-1]).parent), reference)

    def _allowed(self, path: Path, reference: str) -> str:
        if os.path.exists(path) and not (path.is_dir() or self._confinement.allows(path, reference)):  # noqa: PTH110
            raise MetError(
                f"it asks for {os.path.realpath(path)}, which is hidden or outside its packages and the folders given; "
                f"to allow that, pick the package's folder or the file's own (--package, or packages= in a script)",
                ErrorCode.PACKAGE_MISSING,
            )
        return str(path)

    def _included_files(self, template: str, symbols: object) -> Iterator[str]:
        reference = str(xacro.eval_text(template, symbols))
        path = self._absolute(reference)
        if is_file(Path(path)) or not glob.has_magic(Path(path).name):
            self._references[path] = reference
            yield path
        elif matches := sorted(Path(path).parent.glob(Path(path).name)):
            yield from (self._allowed(match, reference) for match in matches)
        else:
            self._remarks.add("No file matches the include {}, so part of the model may be missing.", reference)

    def _parse_included(self, _stream: None, filename: str) -> minidom.Document:
        if is_file(Path(filename)):
            return self._parse(Path(filename))
        xacro.filestack.pop()
        reference = self._references.get(filename, filename)
        if package := self._finder.missing_package(reference):
            advice = f"package {package!r} was not found; pick the package's folder, or add that to ROS_PACKAGE_PATH"
        else:
            advice = f"put it at {filename}, or correct the name"
        # In this wrapping, xacro lets an include that is marked optional pass.
        code = ErrorCode.PACKAGE_MISSING if package else None
        raise xacro.XacroException(exc=_MissingIncludeError(f"the include {reference} is missing; {advice}", code))

    def _parse(self, path: Path) -> minidom.Document:
        try:
            document = minidom.parseString(read_xml_bytes(path))
        except (ExpatError, LookupError, ValueError) as error:
            if isinstance(error, ExpatError) and error.code == errors.codes[errors.XML_ERROR_UNBOUND_PREFIX]:
                advice = 'declare it on <robot>, as in xmlns:xacro="http://www.ros.org/wiki/xacro"'
                raise MetError(f"a tag's prefix is not declared ({error}); {advice}") from error
            raise malformed_xml(error) from error
        if document.doctype and re.search(r"\b(SYSTEM|PUBLIC)\b", document.doctype.internalSubset or ""):
            raise MetError("external XML entities are not read; use <xacro:include> instead")
        for node in _elements(document):
            if node.tagName == "xacro:macro":
                self._macros.append(node.getAttribute("name"))
            elif node.tagName == "xacro:arg":
                self._substitutions.names_known.add(node.getAttribute("name"))
        return document


class _MissingIncludeError(MetError, OSError):
    """An OSError too, since xacro lets only those pass for an optional include."""


def _elements(document: minidom.Document) -> Iterator[minidom.Element]:
    """Yield every element, without the recursion that a deeply nested file would overflow."""
    waiting: list[Any] = [document]
    while waiting:
        node = waiting.pop()
        if isinstance(node, minidom.Element):
            yield node
        waiting += reversed(node.childNodes)


def _text(document: minidom.Document) -> bytes:
    assert document.documentElement
    try:
        urdf = document.documentElement.toxml("utf-8")
    except RecursionError:
        raise MetError("its tags nest too deeply; check for a macro that calls itself") from None
    if len(urdf) > MAX_XML_BYTES:
        raise MetError(f"it expands to more than the limit of {MAX_XML_BYTES // 10**6} MB; check its loops")
    return urdf


def _as_met_error(error: BaseException) -> MetError:
    cause = error
    while isinstance(wrapped := getattr(cause, "exc", None), BaseException):
        cause = wrapped
    if isinstance(cause, MemoryError):
        raise cause
    if isinstance(cause, MetError):
        return cause
    if isinstance(cause, RecursionError):
        return MetError("macros or includes nest too deeply; check for one that calls or includes itself")
    if isinstance(cause, FileNotFoundError):
        message = f"{cause.filename} is missing; pick the package's folder, or correct the name"
        return MetError(message, ErrorCode.PACKAGE_MISSING)
    return MetError(f"xacro cannot expand it: {one_line(error, _LONGEST_MESSAGE)}; correct that in the file")


if __name__ == "__main__":
    main()
