"""Joining the stages' kernels to one run, each when it is first needed."""

from importlib import import_module
from typing import Any

import numpy as np

from met_gui.dynamics.assembly import Assembly
from met_gui.dynamics.compiling import Records
from met_gui.dynamics.references import by_reference
from met_gui.dynamics.tree import Tree
from met_gui.model.geometry import Array
from met_gui.simulation.channels import Channel
from met_gui.simulation.compiled.atomics import Words, write_word
from met_gui.simulation.compiled.core import Scratch, State
from met_gui.simulation.compiled.stage_calls import CODES_A_STAGE, NOTICE, ROOM_WORDS, Shared
from met_gui.simulation.stages.registry import STAGE_NAMES, Explanation, Notice, Parts, stages

_NOTICES_KEPT = 256


class StageBindings:
    def __init__(self, assembly: Assembly, parts: Parts, channels: dict[str, list[Channel]]) -> None:
        self._assembly, self._parts = assembly, parts
        self._ends = np.cumsum([0, *map(len, channels.values())]).tolist()
        self._notices, self._told = np.zeros(_NOTICES_KEPT, NOTICE), 0
        self._own: dict[int, tuple[Any, ...]] = {}
        self._shared: dict[int, Shared] = {}
        self._rooms: dict[int, Words] = {}
        self.bound = 0  # bits

    @staticmethod
    def needed_by(operations: Records) -> int:
        """Return the bits of the stages that these belong to."""
        return sum({1 << code // CODES_A_STAGE >> 1 for code in operations["code"].tolist()})

    def bind(self, bits: int, tree: Tree, state: State, scratch: Scratch, table: Array, devices: Words) -> None:
        """The loop may be running, unless one of these stages is bound already."""
        for number, name in enumerate(STAGE_NAMES):
            if bits >> number & 1:
                if number not in self._own:
                    self._own[number] = by_reference(stages()[name].arguments(self._assembly, self._parts))
                room = self._rooms.get(number, np.zeros(ROOM_WORDS, np.int64))
                columns = scratch.stage_row[self._ends[number] : self._ends[number + 1]]
                shared = by_reference(Shared(tree, state, scratch, table, columns, self._notices, devices, 1 << number))
                self._shared[number] = shared
                address = import_module(f"met_gui.simulation.stages.{name}.kernel").bind(
                    shared, self._own[number], room
                )
                self._rooms[number], scratch.stages[2 * number + 1] = room, room.ctypes.data
                write_word(scratch.stages, 2 * number, address)
                self.bound |= 1 << number

    def news(self, count: int) -> list[tuple[int, int, Explanation]]:
        """Return the notices up to a count that have not been told yet, each with its tick and order."""
        told = []
        for number in range(max(self._told, count - _NOTICES_KEPT), count):
            tick, order, code, subject, values = self._notices[number % _NOTICES_KEPT].item()
            explain = stages()[STAGE_NAMES[code // CODES_A_STAGE - 1]].explain
            assert explain
            told.append((tick, order, explain(self._assembly, Notice(code, subject, tuple(values.tolist())))))
        self._told = count
        return told
