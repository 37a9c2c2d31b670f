"""Making a controller's code ready to call. That runs it, so the user must have allowed it first."""

import _ctypes
import atexit
import ctypes
import linecache
import re
import shutil
import sys
import tempfile
import threading
import traceback
import uuid
import weakref
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from types import FrameType, FunctionType
from typing import Any, Literal

import numpy as np

from met_gui.errors import ErrorCode, MetError, one_line
from met_gui.features.controller import interface
from met_gui.features.controller.code import (
    LARGEST_BINARY,
    Code,
    code_of_function,
    digest_of,
    nonlocal_write,
    read_bytes,
)
from met_gui.features.controller.interface import Block, Io, LawFunction
from met_gui.features.controller.own_modules import OwnModules
from met_gui.jit.user_code import CompileError, Field, compile_user_function, plain_function

_MOST_LINES_TRACED = 200_000
_LINES_TO_FIND_A_LOOP = 1000  # few, since a STOP or the window may be waiting

# Who calls a controller: the script that gave it, a repeat of a run, or any other run or analysis.
Caller = Literal["script", "repeat", "other"]
Finding = tuple[int | None, str]  # the line of the source, and what went wrong there; either may be unknown


@dataclass(frozen=True, eq=False)
class Program:
    """Loaded code."""

    address: int  # of ``int met_control(MetControl *)``
    keeps: object  # whatever that address depends on
    # What went wrong in a failed sample, from its inputs and whether it never returned.
    diagnose: Callable[[Block, bool], Finding] = lambda block, hung: (None, "")
    too_slow: str = ""  # why it cannot run in real time; empty if it can
    has_own_globals: bool = False  # which it may change, and which no snapshot holds


@dataclass
class _Allowed:
    code: Code
    function: Any = None  # a FunctionType, if the code was written down from one
    program: Program | None = None
    lock: threading.Lock = field(default_factory=threading.Lock)


_allowed: dict[tuple[str, str], _Allowed] = {}  # for the whole process
_compiled: dict[str, Any] = {}  # by the hash of a function with all that it uses


def allow(code: Code, function: FunctionType | None = None, *, anew: bool = False) -> None:
    """Let code be loaded, on the user's word. ``function`` is the object that it was written down from.

    If it is loaded ``anew``, Python sees its data files and modules as they now are.
    """
    if is_allowed(code) and not anew:
        return
    if code.kind == "python" and not function:
        if not code.source:
            raise MetError(
                f"only a hash of the controller {code.name} was kept, as it used more than functions and constants; "
                "run it from the program that has it, or put it in a file of its own"
            )
        if digest_of(code.source.encode(errors="replace")) != code.digest:
            raise MetError(f"the source of the controller {code.name} does not match its hash, so the file is damaged")
    _allowed[code.identity] = _Allowed(code, function)


def is_allowed(code: Code) -> bool:
    return code.identity in _allowed


def allowed_code(code: Code) -> Code:
    """Return the code that was allowed under the same hash, so that a file cannot pass other code off as it."""
    if not is_allowed(code):
        raise MetError(
            f"this would run the controller {code.name}, which is code and can do all that you can; if you trust it, "
            "give --allow-code on the command line, or allow_code=True in a script",
            ErrorCode.CODE_NOT_ALLOWED,
        )
    return _allowed[code.identity].code


def is_compiled(code: Code) -> bool:
    """Whether it is Python that has been compiled, and so is known to keep nothing outside ``io``."""
    entry = _allowed.get(code.identity)
    return bool(entry and entry.program and not entry.program.has_own_globals)


def load(code: Code, *, caller: Caller = "other") -> Program:
    """Return Python or a library, ready to call. Python is compiled at the first call, which takes a second or so.

    A library or plain Python is a new instance each time, so no two runs share its global variables. Keep it while it
    may be called. Only the script that gave a function calls that very function.
    """
    code = allowed_code(code)
    if code.kind == "library":
        return _load_library(code)
    entry = _allowed[code.identity]
    with entry.lock:
        has_just_run = entry.program is None and not entry.function  # its file's top level
        first = entry.program = entry.program or _load_python(code, entry.function or _run_source(code))
    if not first.has_own_globals:
        return first
    if caller == "script" and entry.function:
        return first
    if caller != "repeat" and has_just_run:
        return first
    if not code.source:
        raise MetError(
            f"the controller {code.name} uses objects of the program that it is in, so no copy can be made of it "
            "to repeat or analyse; put it in a file of its own"
        )
    return _plain_program(_run_source(code, own_modules=caller == "repeat"), first.too_slow)


@cache
def _copies_folder() -> Path:
    folder = tempfile.TemporaryDirectory(prefix="met-controllers-", ignore_cleanup_errors=True)
    atexit.register(folder.cleanup)
    return Path(folder.name)


def checked_copy(code: Code) -> Path:
    """Return a copy of a binary that has its hash. A rebuilt file then loads anew, and cannot change under a run."""
    copy = _copies_folder() / f"{code.digest[:32]}{Path(code.path).suffix}"
    if not copy.exists():
        content = read_bytes(Path(code.path), LARGEST_BINARY)
        if digest_of(content) != code.digest:
            raise MetError(f"{code.path} has changed since it was named; put the same build back, or load it again")
        copy.write_bytes(content)
    return copy


def _load_library(code: Code) -> Program:
    checked = checked_copy(code)
    copy = Path(shutil.copy(checked, checked.with_stem(uuid.uuid4().hex)))  # a loader gives each file its own variables
    try:
        library = ctypes.CDLL(str(copy))
        program = Program(ctypes.cast(library.met_control, ctypes.c_void_p).value or 0, library, has_own_globals=True)
    except OSError as error:
        raise MetError(f"cannot load {code.path}: {one_line(error).replace(f'{copy}: ', '')}") from None
    except AttributeError:
        raise MetError(f"{code.path} has no function met_control; include met_control.h, which exports it") from None
    finally:
        with suppress(PermissionError):  # Windows keeps it until the folder goes
            copy.unlink()
    unload = vars(_ctypes)["FreeLibrary" if sys.platform == "win32" else "dlclose"]
    weakref.finalize(program, unload, library._handle).atexit = False
    return program


def _line_of(error: BaseException, filename: str) -> int | None:
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == filename]
    return lines[-1] if lines else None


def _in_words(error: BaseException) -> str:
    return f"{type(error).__name__}: {one_line(error)}" if str(error) else type(error).__name__


def _run_source(code: Code, *, own_modules: bool = False) -> FunctionType:
    filename = f"<{code.name} {code.digest[:8]}>"
    linecache.cache[filename] = len(code.source), None, code.source.splitlines(keepends=True), filename
    scope: dict[str, Any] = {"__name__": "met_controller", "__file__": code.path or filename}
    if own_modules:
        scope["__builtins__"] = OwnModules().builtins
    try:
        exec(compile(code.source, filename, "exec"), scope)
    except (Exception, SystemExit) as error:
        line = _line_of(error, filename) or getattr(error, "lineno", 1)
        raise MetError(f"{code.name}, line {line}: {_in_words(error)}") from None
    if not (function := plain_function(scope.get("law"))):
        raise MetError(f"{code.name} has no function called law; add `def law(io):`")
    return function


def _fields() -> dict[str, Field]:
    fields = {name: Field(word) for name, word in interface.NUMBERS.items()}
    fields |= {name: Field(word, is_integer=True) for name, word in interface.INTEGERS.items()}
    for name, (word, sizes) in interface.ARRAYS.items():
        found = interface.FOUND_ON_DEMAND.get(name)
        fields[name] = Field(word, False, sizes, (interface.UPDATE, interface.CONTEXT, found) if found else None)
    return fields


def _compile(function: FunctionType) -> Any:
    """Machine code is used again only if the function's source and constants are all that it can depend on."""
    if write := nonlocal_write(function):
        raise CompileError(f"it assigns to the nonlocal variable {write[0]}; keep that in io.state", write[1])
    whole = code_of_function(function)
    imported = set(re.findall(r"^(?:import|from) (\w+)", whole.source, re.MULTILINE))
    if not (whole.source and imported <= {"math", "numpy"}):
        return compile_user_function(function, _fields())
    if whole.digest not in _compiled:
        _compiled[whole.digest] = compile_user_function(function, _fields())
    return _compiled[whole.digest]


def _load_python(code: Code, function: FunctionType) -> Program:
    if function.__code__.co_argcount - len(function.__defaults__ or ()) > 1 or not function.__code__.co_argcount:
        raise MetError(f"the controller {code.name} must take one argument, as in `def law(io):`")
    try:
        compiled = _compile(function)
    except CompileError as error:
        return _plain_program(function, f"{code.name}, line {error.line}: numba cannot compile this ({error})")
    return Program(compiled.address, compiled, partial(_trace, function))


def _plain_program(function: FunctionType, reason: str) -> Program:
    raised: list[Finding] = []

    def call(address: int) -> int:
        raised.clear()
        try:
            function(Io(address))
        except BaseException as error:  # none may reach the loop
            raised.append((_line_of(error, function.__code__.co_filename), _in_words(error)))
        return len(raised)

    callback = LawFunction(call)
    address = ctypes.cast(callback, ctypes.c_void_p).value or 0
    return Program(
        address, callback, lambda block, hung: raised[0] if raised else (None, ""), reason, has_own_globals=True
    )


class _TraceEndsError(BaseException):
    """Raised into a traced function, which cannot catch it as an Exception."""


def _trace(function: FunctionType, block: Block, hung: bool) -> Finding:
    """Run the failed sample again as plain Python, to find its line. Compiled code keeps no record of lines."""
    filename, last_line, count = function.__code__.co_filename, None, 0
    most_lines = _LINES_TO_FIND_A_LOOP if hung else _MOST_LINES_TRACED

    def is_finite() -> bool:
        return all(np.isfinite(each).all() for each in (block.effort, block.channels, io.state))

    def on_line(frame: FrameType, event: str, argument: object) -> Any:
        nonlocal last_line, count
        if frame.f_code.co_filename != filename:
            return None
        count += 1
        if count > most_lines or (count < most_lines // 20 and not is_finite()):
            raise _TraceEndsError
        last_line = frame.f_lineno
        return on_line

    io, tracer = Io(block.words.ctypes.data), sys.gettrace()
    sys.settrace(on_line)
    try:
        with np.errstate(divide="raise", over="ignore", invalid="ignore"):
            function(io)
    except _TraceEndsError:
        return last_line, ""
    except Exception as error:
        return _line_of(error, filename), _in_words(error)
    finally:
        sys.settrace(tracer)
    return None, ""
