"""A controller's code as a value that commands and recordings can hold. Nothing here runs any of it."""

import ast
import dis
import hashlib
import inspect
import secrets
import sys
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, Literal

import numpy as np

from met_gui.errors import MetError, one_line
from met_gui.jit.user_code import global_names, plain_function

Kind = Literal["python", "library", "fmu"]
KINDS: dict[str, Kind] = {".py": "python", ".so": "library", ".dll": "library", ".dylib": "library", ".fmu": "fmu"}
LONGEST_SOURCE, LARGEST_BINARY = 2**20, 2**29  # [bytes]
LONGEST_NAME = 64  # of a parameter, a channel or a unit
# What a Python file may say of itself, as plain values at its top level.
_DECLARATIONS = {"PARAMETERS": dict, "CHANNELS": dict, "STATES": int, "STATES_PER_JOINT": int, "SAMPLE_HZ": int | float}
_LONGEST_CONSTANT = 10_000  # numbers in an array that a function's source is to carry


@dataclass(frozen=True)
class Code:
    kind: Kind
    name: str  # of the file or the function, for messages
    digest: str  # SHA-256 of the source or of the file
    source: str = ""  # of Python that defines ``law``; empty if it could not be written down
    path: str = ""  # of the file that it came from

    @property
    def identity(self) -> tuple[str, str]:
        """The same Python in another folder may read other data."""
        return self.digest, self.path if self.kind == "python" else ""


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def read_bytes(path: Path, largest: int) -> bytes:
    try:
        if not path.is_file():
            raise MetError(f"{path} is not a file; check the controller's path")
        if path.stat().st_size > largest:
            raise MetError(f"{path} is over {largest // 2**20} MB, the limit for such a controller")
        return path.read_bytes()
    except OSError as error:
        raise MetError(f"cannot read {path}: {error.strerror}") from None


def code_of_source(source: str, name: str, path: str = "") -> Code:
    code = Code("python", name, digest_of(source.encode(errors="replace")), source, path)
    declarations(code)
    return code


def code_of_file(path: Path) -> Code:
    if (kind := KINDS.get(path.suffix.casefold())) is None:
        hint = "compile it to a shared library first" if path.suffix == ".c" else f"choose one of {', '.join(KINDS)}"
        raise MetError(f"{path} is not a kind of controller that MET runs; {hint}")
    if kind != "python":
        return Code(kind, path.name, digest_of(read_bytes(path, LARGEST_BINARY)), path=str(path.absolute()))
    from importlib.util import decode_source

    try:
        source = decode_source(read_bytes(path, LONGEST_SOURCE))
    except (SyntaxError, UnicodeError) as error:
        raise MetError(f"cannot read {path}: {one_line(error)}; save it as UTF-8") from None
    return code_of_source(source, path.name, str(path.absolute()))


def declarations(code: Code) -> dict[str, Any]:
    """Return what a Python file declares of itself, or refuse its syntax. They are read, and not run."""
    try:
        statements = ast.parse(code.source).body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        line = getattr(error, "lineno", None) or 1
        raise MetError(f"{code.name}, line {line}: {getattr(error, 'msg', one_line(error))}") from None
    found = {}
    for statement in statements:
        if not (isinstance(statement, ast.Assign | ast.AnnAssign) and statement.value):
            continue
        target = statement.targets[0] if isinstance(statement, ast.Assign) else statement.target
        if (name := getattr(target, "id", "")) in _DECLARATIONS:
            try:
                found[name] = ast.literal_eval(statement.value)
            except (ValueError, TypeError):
                found[name] = None
            if not isinstance(found[name], _DECLARATIONS[name]):
                form = 'a plain dict, such as {"kp": 900.0}' if _DECLARATIONS[name] is dict else "a plain number"
                raise MetError(
                    f"{code.name}, line {statement.lineno}: MET reads {name} without running it; write {form}"
                )
    return found


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for each in code.co_consts:
        if isinstance(each, CodeType):
            yield from _nested(each)


def _used(function: FunctionType) -> Iterator[tuple[str, object, object]]:
    """Yield each outside variable that a function uses: its name, its value, and the cell or scope that holds it."""
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # it has no value yet
            yield name, cell.cell_contents, cell
    for name in filter(function.__globals__.__contains__, global_names(function.__code__)):
        yield name, function.__globals__[name], function.__globals__


def _with_helpers(function: FunctionType) -> list[FunctionType]:
    found = [function]
    for each in found:
        found += {plain_function(value) or function for _, value, _ in _used(each)}.difference(found)
    return found


def _outside_writes(function: FunctionType) -> Iterator[dis.Instruction]:
    """Yield each assignment to a `global` or `nonlocal` variable."""
    for code in _nested(function.__code__):
        for each in dis.get_instructions(code):
            if each.opname == "STORE_GLOBAL" or (each.opname == "STORE_DEREF" and each.argval in code.co_freevars):
                yield each


def nonlocal_write(function: FunctionType) -> tuple[str, int | None] | None:
    """Return a `nonlocal` variable that a function or its helpers assign, and the line. numba would drop that."""
    for each in _with_helpers(function):
        for write in _outside_writes(each):
            if write.opname == "STORE_DEREF":
                is_here = each.__code__.co_filename == function.__code__.co_filename
                line = write.positions.lineno if is_here and write.positions else function.__code__.co_firstlineno
                return write.argval, line
    return None


class _NonlocalsAsGlobals(ast.NodeTransformer):
    """Written down, the variables of a function's closure stand at the top level."""

    def __init__(self, code: CodeType) -> None:
        self._closure = set(code.co_freevars)
        if any(self._closure.intersection(each.co_cellvars) for each in _nested(code)):
            raise _NotPortableError

    def visit_Nonlocal(self, node: ast.Nonlocal) -> list[ast.stmt]:
        return [ast.Global([name]) if name in self._closure else ast.Nonlocal([name]) for name in node.names]


def _require_distinct_names(function: FunctionType) -> None:
    """Two variables of one name, such as those of two filters from one factory, would become one."""
    functions = _with_helpers(function)
    for assigned in {write.argval for each in functions for write in _outside_writes(each)}:
        if len({id(home) for each in functions for name, _, home in _used(each) if name == assigned}) > 1:
            raise _NotPortableError


class _NotPortableError(Exception):
    """A function depends on something that source text cannot hold."""


def _constant(value: object) -> str:
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf" and value.size <= _LONGEST_CONSTANT:
        array = f"__import__('numpy').array({_constant(value.tolist())}, {value.dtype.name!r})"
        return array if isinstance(value, np.ndarray) else f"{array}[()]"
    if type(value) in (tuple, list):
        members = "".join(f"{_constant(each)}, " for each in value)  # type: ignore[attr-defined]
        return f"({members})" if type(value) is tuple else f"[{members}]"
    if type(value) is float and not np.isfinite(value):
        return f"float('{value}')"
    if value is None or type(value) in (bool, int, float, str):
        return repr(value)
    raise _NotPortableError


def _write_down(name: str, value: object, written: dict[str, tuple[object, str]]) -> None:
    """Add the source that binds a name to a value, after that of all that the value uses."""
    if name in written:
        if written[name][0] is not value:
            raise _NotPortableError
    elif isinstance(value, ModuleType):
        written[name] = value, f"import {value.__name__} as {name}"
    elif function := plain_function(value):
        text = textwrap.dedent(inspect.getsource(function))
        definition = ast.parse(text).body[0]
        if not isinstance(definition, ast.FunctionDef) or function.__defaults__:
            raise _NotPortableError
        written[name] = value, ""
        for each, used, _ in _used(function):
            _write_down(each, used, written)
        _NonlocalsAsGlobals(function.__code__).visit(definition)
        definition.name, definition.decorator_list, definition.returns = name, [], None
        for argument in definition.args.args:
            argument.annotation = None
        del written[name]
        written[name] = value, f"\n{ast.unparse(definition)}\n"
    else:
        home, own = (str(getattr(value, each, "")) for each in ("__module__", "__name__"))
        is_imported = home != "__main__" and callable(value) and getattr(sys.modules.get(home), own, None) is value
        written[name] = value, f"from {home} import {own} as {name}" if is_imported else f"{name} = {_constant(value)}"


def code_of_function(function: FunctionType) -> Code:
    """Return a function as source that stands alone, with its constants and helpers, or else as a mere hash."""
    written: dict[str, tuple[object, str]] = {}
    try:
        _require_distinct_names(function)
        _write_down("law", function, written)
    except (_NotPortableError, OSError, SyntaxError, ValueError):
        return Code("python", function.__name__, secrets.token_hex(32))
    source = "\n".join(text for _, text in written.values())
    return Code("python", function.__name__, digest_of(source.encode(errors="replace")), source)
