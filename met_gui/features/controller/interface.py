"""What a controller is handed at each sample: the struct ``MetControl`` of resources/controllers/met_control.h."""

import ctypes
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from met_gui.model.geometry import Array

MOST_PARAMETERS, MOST_STATES, MOST_CHANNELS = 64, 8192, 32

# The struct's words. Further ones are only ever appended.
TIME, PERIOD, JOINTS, POSITION, RATE, COMMAND, COMMAND_RATE, COMMAND_ACCELERATION, PARAMETERS, STATE, EFFORT = range(11)
SAMPLE, PARAMETER_COUNT, STATE_COUNT, CHANNEL_COUNT, CHANNELS, EFFORT_LIMIT = range(11, 17)
GRAVITY, BIAS, MASS_MATRIX, UPDATE, CONTEXT = range(17, 22)
FIND_GRAVITY, FIND_BIAS, FIND_MASS_MATRIX = range(20, 23)  # what ``update`` is asked for; no phase has these numbers

# Each array's word, and the words of its sizes.
ARRAYS: dict[str, tuple[int, tuple[int, ...]]] = {
    "position": (POSITION, (JOINTS,)),
    "rate": (RATE, (JOINTS,)),
    "command": (COMMAND, (JOINTS,)),
    "command_rate": (COMMAND_RATE, (JOINTS,)),
    "command_acceleration": (COMMAND_ACCELERATION, (JOINTS,)),
    "parameters": (PARAMETERS, (PARAMETER_COUNT,)),
    "state": (STATE, (STATE_COUNT,)),
    "effort": (EFFORT, (JOINTS,)),
    "channels": (CHANNELS, (CHANNEL_COUNT,)),
    "effort_limit": (EFFORT_LIMIT, (JOINTS,)),
    "gravity": (GRAVITY, (JOINTS,)),
    "bias": (BIAS, (JOINTS,)),
    "mass_matrix": (MASS_MATRIX, (JOINTS, JOINTS)),
}
FOUND_ON_DEMAND = {"gravity": FIND_GRAVITY, "bias": FIND_BIAS, "mass_matrix": FIND_MASS_MATRIX}
NUMBERS, INTEGERS = {"time": TIME, "period": PERIOD}, {"joints": JOINTS, "sample": SAMPLE}

LawFunction = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p)
_Update = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 4)
# Any harmless C function will do, but no Python one: an abandoned law still calls it while the program ends.
DO_NOTHING = ctypes.cast(ctypes.pythonapi.Py_IsInitialized, ctypes.c_void_p).value or 0


class Block(NamedTuple):
    """One ``MetControl``, and the memory that it points to. It is no part of the run's state."""

    words: NDArray[np.int64]
    numbers: Array  # the same memory
    position: Array
    rate: Array
    command: Array
    command_rate: Array
    command_acceleration: Array
    parameters: Array
    state: Array
    effort: Array
    channels: Array
    effort_limit: Array
    gravity: Array
    bias: Array
    mass_matrix: Array


def new_block(joints: int) -> Block:
    """Return a block with room for so many joints. Its model's terms stay as they are written."""
    room = {JOINTS: joints, PARAMETER_COUNT: MOST_PARAMETERS, STATE_COUNT: MOST_STATES, CHANNEL_COUNT: MOST_CHANNELS}
    words = np.zeros(CONTEXT + 1, np.int64)
    arrays = {name: np.zeros(np.prod([room[size] for size in sizes])) for name, (_, sizes) in ARRAYS.items()}
    for name, array in arrays.items():
        words[ARRAYS[name][0]] = array.ctypes.data
    words[UPDATE] = DO_NOTHING
    return Block(words, words.view(np.float64), **arrays)


class Io:
    """A block as plain Python sees it, with the same attributes as a compiled law has."""

    __slots__ = ("_words",)

    def __init__(self, address: int) -> None:
        self._words = (ctypes.c_int64 * (CONTEXT + 1)).from_address(address)

    def __getattr__(self, name: str) -> Any:
        words = self._words
        if name in NUMBERS:
            return ctypes.c_double.from_buffer(words, 8 * NUMBERS[name]).value
        if name in INTEGERS:
            return words[INTEGERS[name]]
        if name not in ARRAYS:
            raise AttributeError(f"io has no {name!r}, only {', '.join([*NUMBERS, *INTEGERS, *ARRAYS])}")
        if name in FOUND_ON_DEMAND:
            _Update(words[UPDATE])(words[CONTEXT], FOUND_ON_DEMAND[name], 0, 0)
        word, sizes = ARRAYS[name]
        pointer = ctypes.cast(words[word], ctypes.POINTER(ctypes.c_double))
        return np.ctypeslib.as_array(pointer, tuple(words[size] for size in sizes))
