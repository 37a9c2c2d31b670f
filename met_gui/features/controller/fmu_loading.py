"""Unpacking, building and instantiating an FMU, and wiring it to the tick. That runs its code."""

import ctypes
import secrets
import shutil
import subprocess
import sys
import threading
import weakref
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from met_gui.engine.user_calls import in_use_for_good
from met_gui.errors import MetError, one_line
from met_gui.extras import HOW_TO_GET_A_COMPILER, c_compiler
from met_gui.features.controller import fmu, interface
from met_gui.features.controller import fmu_kernel as kernel
from met_gui.features.controller.code import Code
from met_gui.features.controller.fmu import Description, Variable
from met_gui.features.controller.fmu_kernel import Transfer, Wiring
from met_gui.features.controller.interface import Block
from met_gui.features.controller.loading import Finding, Program, allowed_code, checked_copy
from met_gui.jit.closures import ROOM_WORDS
from met_gui.jit.compiling import Records
from met_gui.jit.foreign.callbacks import bound_callbacks

_LONGEST_MESSAGE = 1024  # [bytes]
_BUILD_PATIENCE = 600  # [s]
_CALLS = ["Instantiate", "FreeInstance", "SetupExperiment", "EnterInitializationMode", "ExitInitializationMode"]
_CALLS += ["DoStep", "Set", "Get"]
_STATUSES = {kernel.DISCARD: "Discard", kernel.ERROR: "Error", kernel.FATAL: "Fatal", kernel.PENDING: "Pending"}
_FORMS = {"f": kernel.FLOAT, "i": kernel.SIGNED, "u": kernel.UNSIGNED}
_WORDS = {name: word for name, (word, _) in interface.ARRAYS.items()} | interface.NUMBERS
_WORDS["error"] = kernel.FOLLOWING_ERROR


@dataclass
class _Unpacked:
    folder: Path
    binary: Path
    idle: list[ctypes.CDLL] = field(default_factory=list)  # copies of the library that have no instance


_unpacked: dict[str, _Unpacked] = {}  # by digest
_lock = threading.Lock()


class _End(NamedTuple):
    """A variable, and the number in MetControl that it is joined to."""

    variable: Variable
    word: int
    place: int
    scale: float = 1.0


def _build(code: Code, model: Any, folder: Path, binary: Path) -> None:
    """Compile a source FMU. FMPy's own build would also need CMake and make on the PATH."""
    fmpy, sources = fmu.import_fmpy(), folder / "sources"
    own = [each for each in model.buildConfigurations if each.modelIdentifier == model.coSimulation.modelIdentifier]
    if not (sets := own[0].sourceFileSets if own else []):
        others = ", ".join(sorted(path.name for path in folder.glob("binaries/*"))) or "no system"
        raise MetError(f"{code.name} has binaries for {others}, and no sources; export it for {binary.parent.name}")
    if not (compiler := c_compiler()):
        raise MetError(f"{code.name} comes as source, and there is no C compiler. {HOW_TO_GET_A_COMPILER}")
    command = [*compiler, "-shared", "-fPIC", "-O2", "-w", "-I.", f"-I{Path(fmpy.__path__[0], 'c-code')}"]
    for each in sets:
        command += [f"-I./{name}" for name in each.includeDirectories]
        command += [f"-D{one.name}" + (f"={one.value}" if one.value else "") for one in each.preprocessorDefinitions]
    files = [f"./{name}" for each in sets for name in each.sourceFiles]
    command += [*files, "-o", str(binary), "-lm", *["-lstdc++"] * any(not name.endswith(".c") for name in files)]
    binary.parent.mkdir(parents=True, exist_ok=True)
    try:
        done = subprocess.run(command, cwd=sources, capture_output=True, errors="replace", timeout=_BUILD_PATIENCE)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise MetError(f"cannot build {code.name}: {one_line(error)}") from None
    if done.returncode:
        lines = done.stderr.splitlines() or ["the compiler failed"]
        reason = next((line for line in lines if "error" in line), lines[-1])
        raise MetError(f"cannot build {code.name}: {reason}; export it with a binary for {binary.parent.name}")


def _unpack(code: Code, description: Description) -> _Unpacked:
    with _lock:
        if code.digest not in _unpacked:
            fmpy, copy, model = fmu.import_fmpy(), checked_copy(code), description.model
            folder, system = copy.with_suffix(""), fmpy.platform if description.version == 2 else fmpy.platform_tuple
            try:
                fmpy.extract(copy, folder)
            except Exception as error:  # FMPy raises plain Exceptions
                raise MetError(f"cannot unpack {code.path}: {one_line(error)}") from None
            binary = folder / "binaries" / system / f"{model.coSimulation.modelIdentifier}{fmpy.sharedLibraryExtension}"
            if not binary.is_file():
                _build(code, model, folder, binary)
            _unpacked[code.digest] = _Unpacked(folder, binary)
        return _unpacked[code.digest]


def _library(code: Code, unpacked: _Unpacked) -> ctypes.CDLL:
    """Each live instance has a copy of the library to itself, because many FMUs keep their state in globals."""
    with _lock:
        if unpacked.idle:
            return unpacked.idle.pop()
    copy = unpacked.binary.with_stem(f"{unpacked.binary.stem}-{secrets.token_hex(4)}")
    try:
        return ctypes.CDLL(str(shutil.copyfile(unpacked.binary, copy)))
    except OSError as error:
        raise MetError(f"cannot load {code.path}: {one_line(error).replace(f'{copy}: ', '')}") from None


def _storage(type_name: str, version: int) -> tuple[str, np.dtype[Any]]:
    """Return how the names of a type's functions end, and its values' type."""
    if version == 2:
        name = "Integer" if type_name == "Enumeration" else type_name
        return name, np.dtype(float if name == "Real" else np.int32)
    name = "Int64" if type_name == "Enumeration" else type_name
    return name, np.dtype(np.uint8 if name == "Boolean" else name.lower())


class _Layout:
    """Lays out the references and values of the calls that set and get variables, in one block of memory."""

    def __init__(self, description: Description, function: Callable[[str], int]) -> None:
        self._version, self._function, self._used = description.version, function, 0
        self._starts: dict[tuple[str, int], dict[int, float]] = defaultdict(dict)  # of each variable's elements
        for each in description.variables:
            self._starts[each.type, each.reference][each.element] = each.start
        self.octets = np.zeros(4 * len(description.variables) + 1).view(np.uint8)

    def _put(self, values: NDArray[Any]) -> int:
        at = self._used
        self.octets[at : at + values.nbytes], self._used = values.view(np.uint8), at + -(-values.nbytes // 8) * 8
        return at

    def transfer(self, verb: str, ends: Sequence[_End]) -> Transfer:
        links, calls, base = [], [], self.octets.ctypes.data
        for type_name in dict.fromkeys(end.variable.type for end in ends):
            suffix, dtype = _storage(type_name, self._version)
            chosen = [end for end in ends if end.variable.type == type_name]
            firsts, starts = dict[int, int](), list[float]()
            for reference in dict.fromkeys(end.variable.reference for end in chosen):
                firsts[reference] = len(starts)
                starts += self._starts[type_name, reference].values()  # an array is passed whole
            references, values = self._put(np.array([*firsts], np.uint32)), self._put(np.array(starts).astype(dtype))
            calls.append((self._function(verb + suffix), base + references, len(firsts), base + values, len(starts)))
            form = kernel.BOOLEAN if type_name == "Boolean" else _FORMS[dtype.kind]
            for variable, word, place, scale in chosen:
                at = values + dtype.itemsize * (firsts[variable.reference] + variable.element)
                links.append((word, place, scale, at, dtype.itemsize, form, 0.0))
        return Transfer(np.array(links, kernel.LINK), np.array(calls, kernel.CALL))


def _call_name(call: int, version: int) -> str:
    return _CALLS[call] + "CoSimulation" * (call == kernel.INSTANTIATE and version == 3)


def _wire(
    code: Code,
    library: ctypes.CDLL,
    joints: Sequence[str],
    connections: Mapping[str, str],
    parameters: Sequence[str],
    channels: Sequence[str],
) -> Wiring:
    description, table = fmu.describe(code), fmu.signal_table(joints)
    version, named = description.version, {each.name: each for each in description.variables}

    def function(name: str) -> int:
        for prefix in ("", f"{description.model.coSimulation.modelIdentifier}_"):  # source FMUs have the second
            if found := getattr(library, f"{prefix}fmi{version}{name}", None):
                return ctypes.cast(found, ctypes.c_void_p).value or 0
        raise MetError(f"{code.name} has no function fmi{version}{name}; export it again, for co-simulation")

    signals = {named[name]: table[signal] for name, signal in connections.items() if signal not in ("", fmu.KEEP_START)}
    ends = [_End(each, _WORDS[signal.quantity], signal.place, each.scale) for each, signal in signals.items()]
    settings = [_End(named[name], interface.PARAMETERS, k) for k, name in enumerate(parameters)]
    published = [_End(named[name], interface.CHANNELS, k) for k, name in enumerate(channels)]
    layout, lacking = _Layout(description, function), kernel.SET_UP if version == 3 else None
    return Wiring(
        np.array([0 if k == lacking else function(_call_name(k, version)) for k in range(kernel.SET)], np.int64),
        layout.transfer("Set", [end for end in ends if end.word != interface.EFFORT]),
        layout.transfer("Set", [end for end in settings if end.variable.tunable]),
        layout.transfer("Set", [end for end in settings if not end.variable.tunable]),
        layout.transfer("Get", [*(end for end in ends if end.word == interface.EFFORT), *published]),
        layout.octets,
        layout.octets.view(np.float32),
        layout.octets.view(np.float64),
        flags=np.zeros(4, np.int64),
        offsets=np.zeros(len(joints)),
        words=np.array([kernel.OK, -1], np.int32),
        log=np.zeros(_LONGEST_MESSAGE, np.uint8),
        failed_log=np.zeros(_LONGEST_MESSAGE, np.uint8),
    )


def _message(log: NDArray[np.uint8]) -> str:
    text = " ".join(log.tobytes().partition(b"\0")[0].decode(errors="replace").split()).rstrip(".")
    return f": {text}" if text else ""


def _diagnose(instance: Records, wiring: Wiring, block: Block) -> Finding:
    version, call, status, time = instance[["version", "failed_call", "failed_status", "failed_time"]].item()
    if not status or time != block.numbers[interface.TIME]:
        return None, ""
    if status == kernel.STUCK:
        return None, "an earlier call that has still not returned"
    known = f"fmi{version}{_STATUSES[status]}" if status in _STATUSES else f"the status {status}"
    what = "a request to end the simulation" if status == kernel.TERMINATED else known
    return None, f"{what} from fmi{version}{_call_name(call, version)}{_message(wiring.failed_log)}"


def _release(instance: Records, wiring: Wiring, library: ctypes.CDLL, unpacked: _Unpacked, keeps: object) -> None:
    if instance["is_busy"][0]:
        in_use_for_good.append((instance, wiring, keeps))
        return
    kernel.renew(instance, wiring, False)
    if instance["failed_status"][0] != kernel.FATAL:
        unpacked.idle.append(library)


def load(
    code: Code,
    joints: Sequence[str],
    sample_hz: float,
    variables: Mapping[str, str],
    parameters: Mapping[str, float],
    channels: Mapping[str, str],
) -> Program:
    """Return a new instance of an FMU. It is initialised at its first sample, with that sample's inputs."""
    code = allowed_code(code)
    description, connections = fmu.describe(code), fmu.connections(code, joints, variables)
    fmu.parameters_of(code, parameters)  # a recording's names have not been checked yet
    fmu.channels_of(code, connections, channels)
    unpacked, model, is_fmi2 = _unpack(code, description), description.model, description.version == 2
    library = _library(code, unpacked)
    wiring = _wire(code, library, joints, connections, [*parameters], [*channels])
    instance, room = np.zeros(1, kernel.INSTANCE), np.zeros(ROOM_WORDS, np.int64)
    callbacks = bound_callbacks(kernel.bind(instance, wiring, room), room.ctypes.data, wiring.words, wiring.log)

    runtime = ctypes.CDLL("msvcrt" if sys.platform == "win32" else None)
    memory = (ctypes.cast(each, ctypes.c_void_p).value for each in (runtime.calloc, runtime.free))
    fmi2_callbacks = np.array([callbacks.log_formatted, *memory, 0, 0], np.int64)
    resources = unpacked.folder / "resources"
    texts = {
        "name": model.coSimulation.modelIdentifier,
        "token": model.guid or "",
        "resources": resources.as_uri() if is_fmi2 else str(resources / "_")[:-1],  # with a separator at its end
    }
    strings = {key: ctypes.create_string_buffer(text.encode()) for key, text in texts.items()}
    for key, string in strings.items():
        instance[key] = ctypes.addressof(string)
    instance["version"], instance["flags_at"] = description.version, wiring.flags.ctypes.data
    instance["callbacks"] = fmi2_callbacks.ctypes.data if is_fmi2 else callbacks.log_plain
    # OpenModelica's samplers slip at some instants that fall exactly on the end of a step.
    instance["start_time"] = -0.5 / sample_hz if "OpenModelica" in (model.generationTool or "") else 0.0

    kernel.renew(instance, wiring, True)
    keeps = room, callbacks, fmi2_callbacks, strings
    program = Program(callbacks.run, keeps, lambda block, hung: _diagnose(instance, wiring, block))
    weakref.finalize(program, _release, instance, wiring, library, unpacked, keeps).atexit = False
    if not instance["component"][0]:
        raise MetError(f"{code.name} refused to be instantiated{_message(wiring.log)}")
    return program
