"""The memory of one run, the features' kernels that are bound to it, and its real-time thread with its clock."""

import ctypes
import math
import os
import platform
import sys
import threading
import time
from collections.abc import Callable, Iterable
from copy import copy
from importlib import import_module
from typing import Any, cast

import numpy as np

from met_gui.devices.mailbox import BLOCK_WORDS, slot_count
from met_gui.dynamics.mechanism import Mechanism
from met_gui.dynamics.tree import Tree
from met_gui.engine.feature import Blueprint, Feature
from met_gui.engine.feature_calls import Shared
from met_gui.engine.initial_state import build_scratch, build_state, roomy_tree
from met_gui.engine.loop import (
    HALT,
    HOLD_AT,
    LATE_TICKS,
    NO_OPERATIONS,
    SAMPLES,
    SCRIPT_DONE,
    TICK,
    WAITING,
    WORD_COUNT,
    Ports,
    advance,
    resume_features,
)
from met_gui.engine.operations import OPERATION, RESET, Operation, pack
from met_gui.engine.snapshot import DELAY_LINES, Snapshot
from met_gui.engine.telemetry import Ring
from met_gui.engine.user_calls import in_use_for_good, supervise
from met_gui.errors import MetError
from met_gui.jit.atomics import Words, read_word, write_word
from met_gui.jit.closures import ROOM_WORDS
from met_gui.jit.compiling import Records
from met_gui.jit.lanes import LANES
from met_gui.jit.references import by_reference
from met_gui.model.geometry import Array

# clock_gettime and clock_nanosleep. A time is two 64-bit words: seconds and nanoseconds.
_ReadClock = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int, ctypes.c_void_p)
_SleepUntil = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
_Time = ctypes.c_int64 * 2
_SCHED_SETATTR = {"x86_64": 314, "aarch64": 274}
_SET_TIMER_SLACK = 29

ClockFunction = Callable[..., Any]


def portable_clock() -> tuple[ClockFunction, ClockFunction]:
    """Return the two calls written in Python. They take the GIL, so a busy console makes ticks late."""

    def read_clock(_clock: int, address: int) -> int:
        _Time.from_address(address)[:] = list(divmod(time.perf_counter_ns(), 10**9))
        return 0

    def sleep_until(_clock: int, _flags: int, address: int, _remaining: int) -> int:
        seconds, nanoseconds = _Time.from_address(address)
        time.sleep(max(0.0, seconds + 1e-9 * nanoseconds - time.perf_counter()))
        return 0

    return _ReadClock(read_clock), _SleepUntil(sleep_until)


def system_clock() -> tuple[ClockFunction, ClockFunction]:
    if sys.platform != "linux":
        return portable_clock()
    libc = ctypes.CDLL(None)
    return _ReadClock(("clock_gettime", libc)), _SleepUntil(("clock_nanosleep", libc))


def ask_for_priority() -> str:
    """Ask that the calling thread be woken on time. Return what was granted, in words."""
    if sys.platform != "linux":
        return "normal priority"
    libc = ctypes.CDLL(None)
    libc.prctl(_SET_TIMER_SLACK, ctypes.c_ulong(1), 0, 0, 0)
    try:
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(10))
    except OSError:
        # Since Linux 6.12 anyone may ask for a short slice, which lets the thread preempt busy ones.
        attributes = (ctypes.c_uint32 * 12)(48, 0, 0, 0, os.getpriority(os.PRIO_PROCESS, 0), 0, 100_000)
        call = _SCHED_SETATTR.get(platform.machine())
        if call and libc.syscall(call, 0, attributes, 0) == 0 and libc.syscall(call + 1, 0, attributes, 48, 0) == 0:
            return "a 100 µs time slice" if attributes[6] == 100_000 else "normal priority"
        return "normal priority"
    return "real-time priority (SCHED_FIFO)"


NEVER = 2**62  # a tick
MOST_ROUTES = 32
_SNAPSHOTS = 64  # in the ring, a second apart
_SNAPSHOTS_OFFERED = 60  # the rest is slack, so that the last minute can be copied while the loop goes on
_STORED_EVERY = 10  # of those, one in so many goes into a recording
_MOST_RING_BYTES = 512 * 2**20  # a very long chain or a very short step keeps less than a minute


def _as_table(records: Records) -> Array:
    return records.view(np.float64).reshape(len(records), records.itemsize // 8)


class Runtime:
    """Not thread-safe, apart from reading: ``Engine`` puts a lock round it."""

    def __init__(
        self, blueprint: Blueprint, mechanism: Mechanism, q: Array, gravity: Array, step: float, resume: Snapshot | None
    ) -> None:
        self._blueprint, self.tree = blueprint, roomy_tree(mechanism, blueprint)
        whole_state, self.layout = build_state(mechanism, blueprint, q, gravity, step)
        self.state, self.parts = self.layout.state(whole_state), self.layout.parts(whole_state)
        if resume:
            resume.restore(blueprint, whole_state, self.layout)
        self._scratch = build_scratch(blueprint, self.tree, self.state, self.parts[DELAY_LINES])
        channels, feature_columns = blueprint.plain_channels, len(self._scratch.feature_row)
        self._arguments: dict[Feature, tuple[Any, ...]] = {}
        self._closures: dict[Feature, tuple[Shared, Words]] = {}  # keeps alive what the loop has the addresses of
        row_bytes = 8 * (len(channels) + sum(len(topic.channels) for topic in blueprint.topics if not topic.own))
        snapshot_ticks = max(1, min(round(1.0 / step), _MOST_RING_BYTES // (row_bytes * _SNAPSHOTS)))
        words = np.zeros(WORD_COUNT, np.int64)
        words[HOLD_AT], words[TICK] = NEVER, self.state.run["tick"][0]
        block = np.zeros(BLOCK_WORDS, np.int64)
        self._clock = system_clock()
        now = np.zeros(2, np.int64)
        read_clock, sleep_until = (
            ctypes.cast(cast(Any, function), ctypes.c_void_p).value or 0 for function in self._clock
        )
        self.ports = Ports(
            words=words,
            tree=self.tree,
            mailbox=np.zeros(16 * mechanism.size + 64, OPERATION),
            script=pack([]),
            table=resume.table.copy() if resume else np.zeros(0),
            snapshots=np.zeros((_SNAPSHOTS, len(whole_state))),
            snapshot_ticks=snapshot_ticks,
            answer=np.zeros_like(whole_state),
            whole_state=whole_state,
            undo_state=np.empty_like(whole_state),
            undo_tree=Tree(*map(np.empty_like, self.tree)),
            undo_nominal=np.empty_like(self._scratch.nominal.bodies),
            setting_columns=(_as_table(self.state.settings), _as_table(self.state.tunings)),
            lengths=self.layout.lengths,
            read_clock=read_clock,
            sleep_until=sleep_until,
            time_address=now.ctypes.data,
            time=now,
            devices=np.zeros(0, np.int64),
            last_readings=np.zeros(slot_count(mechanism.size)),
            samples=pack([]),
            block=block,
            block_numbers=block.view(np.float64),
        )
        self._rows = np.zeros((_SNAPSHOTS * snapshot_ticks, len(channels)))
        self._blocks = np.zeros(len(self._rows) * feature_columns)  # takes no memory until a topic is used
        self.ring = Ring(
            channels,
            blueprint.topics,
            blueprint.published,
            step,
            self._rows,
            self._blocks,
            words,
            self.state.run,
        )
        self.ticks_kept = _SNAPSHOTS_OFFERED * snapshot_ticks
        self.priority = "normal priority"
        self.stop_is_waiting = False  # for a lock that a flat-out run holds
        self.calls_user_code = False
        self._notices_read = 0
        self._ring_start: Snapshot | None = None
        # A memoryview is read several times as fast as an array, which tells in a short run.
        self._notices_published = self._scratch.tick["notices_published"].data
        self._thread: threading.Thread | None = None
        self._holds: dict[object, int] = {}
        self._holds_lock = threading.Lock()
        self._workings = by_reference(self.state), by_reference(self._scratch), by_reference(self.ports)
        self._resume_features()
        if not resume:
            self.apply(pack([Operation(RESET)]))

    @property
    def tick(self) -> int:
        return read_word(self.ports.words, TICK)

    @property
    def late_ticks(self) -> int:
        return read_word(self.ports.words, LATE_TICKS)

    @property
    def script_done(self) -> int:
        return read_word(self.ports.words, SCRIPT_DONE)

    @property
    def has_readers(self) -> bool:
        return bool(self._holds)

    @property
    def running(self) -> bool:
        thread = self._thread
        return thread is not None and thread.is_alive()

    def ring_start(self) -> Snapshot:
        """Return the state before the ring's first row. It is taken at the first call, which precedes that row."""
        self._ring_start = self._ring_start or self.snapshot()
        return self._ring_start

    def advance(self, end_tick: int, period: float = 0.0) -> bool:
        """Run the loop on this thread. Return False if the state stopped being finite."""
        if end_tick:
            self.ring_start()
        return self._loop(self._rows, self.tick % len(self._rows), end_tick, period)

    def _loop(self, rows: Array, row: int, end_tick: int, period: float) -> bool:
        words = self.ports.words
        if not self.calls_user_code or end_tick <= words.item(TICK):
            return advance(*self._workings, rows, self._blocks, row, end_tick, round(period * 1e9))
        first_row = row - words.item(TICK)

        def work() -> bool:
            if 0.0 < self.ring.step <= period:
                self.priority = ask_for_priority()
            at = (first_row + self.state.run["tick"].item()) % len(rows)
            return advance(*self._workings, rows, self._blocks, at, end_tick, round(period * 1e9))

        def is_urgent() -> bool:
            return bool(read_word(words, WAITING) or read_word(words, HALT) or self.stop_is_waiting)

        def interrupt() -> None:
            interrupted.append(True)
            write_word(words, HALT, 1)

        interrupted: list[bool] = []
        while True:
            sound = supervise(
                work, self._scratch.user_calls, paced=period > 0.0, is_urgent=is_urgent, interrupt=interrupt
            )
            if sound is not None and interrupted:
                write_word(words, HALT, 0)
                raise KeyboardInterrupt
            if sound is not None:
                return sound
            in_use_for_good.append((copy(self), rows, dict(self._arguments), dict(self._closures)))
            for feature in (feature for feature in list(self._closures) if feature.calls_user_code):
                del self._arguments[feature]  # the abandoned call keeps its own memory
                self._bind(feature)

    def advance_into(self, rows: Array) -> bool:
        """Fill these instead of the ring, which saves a copy and leaves it empty. Its topics fill from place 0."""
        words = self.ports.words  # no other thread writes them now
        try:
            return self._loop(rows, 0, words.item(TICK) + len(rows), 0.0)
        finally:
            self.ring.first_tick, self._ring_start = words.item(TICK), None

    def load(self, feature: Feature) -> None:
        """Compile or load a feature's kernel, which may take seconds. It changes nothing, so it needs no lock."""
        if feature not in self._closures:
            self._close_over(feature, np.zeros(ROOM_WORDS, np.int64))

    def bind(self, features: Iterable[Feature]) -> None:
        """Let the loop call these features. It may be running."""
        for feature in set(features) - self._closures.keys():
            self._bind(feature)

    def _bind_for(self, operations: Records) -> None:
        self.bind(filter(None, map(self._blueprint.feature_with, set(operations["code"].tolist()))))

    def _bind(self, feature: Feature) -> None:
        room, place = (
            self._closures[feature][1] if feature in self._closures else np.zeros(ROOM_WORDS, np.int64),
            2 * (feature.number - 1),
        )
        address, shared = self._close_over(feature, room)
        self.calls_user_code |= feature.calls_user_code
        self._closures[feature], self._scratch.features[place + 1] = (shared, room), room.ctypes.data
        write_word(self._scratch.features, place, address)

    def _close_over(self, feature: Feature, room: Words) -> tuple[int, Shared]:
        if feature not in self._arguments:
            self._arguments.setdefault(feature, by_reference(feature.arguments(self._blueprint, self.parts)))
        topics = [topic for topic in self._blueprint.topics if topic.feature == feature.bit]
        columns = self._scratch.feature_row[topics[0].columns.start : topics[-1].columns.stop]
        first_topic = topics[1].own if len(topics) > 1 else 0
        ports = self.ports
        shared = by_reference(
            Shared(self.tree, self.state, self._scratch, ports.table, columns, ports.devices, feature.bit, first_topic)
        )
        return import_module(feature.kernel).bind(shared, self._arguments[feature], room), shared

    def _resume_features(self) -> None:
        self.bind(feature for feature in self._blueprint.features if self.state.run["used"][0] & feature.bit)
        if self._closures:
            resume_features(self._scratch.features, sum(feature.bit for feature in self._closures))

    def restore(self, snapshot: Snapshot) -> None:
        """Take another state of the same run. The thread must be halted."""
        snapshot.restore(self._blueprint, self.ports.whole_state, self.layout)
        self._scratch.tick["refreshed"] = False
        self.replace_ports(table=snapshot.table.copy())
        self._resume_features()

    def resume(self, snapshot: Snapshot) -> None:
        """Go on from another state of the same run, and forget the rows and notices so far."""
        self.restore(snapshot)
        self.new_notices()
        write_word(self.ports.words, TICK, snapshot.tick)
        self.ring.first_tick, self._ring_start = snapshot.tick, None

    @property
    def has_notices(self) -> bool:
        return self._notices_published[0] > self._notices_read

    def new_notices(self) -> Records:
        """Return a copy of the NOTICE records that the tick has posted since the last call."""
        count, ring = self._notices_published[0], self._scratch.notices
        first, self._notices_read = max(self._notices_read, count - len(ring)), count
        return ring[np.arange(first, count) % len(ring)]

    def start(self, end_tick: int, speed: float, on_runaway: Callable[[], None]) -> None:
        def turn() -> None:
            # A thread that seldom sleeps must not outrank the window.
            self.priority = ask_for_priority() if speed <= 1.0 and not self.calls_user_code else "normal priority"
            if not self.advance(end_tick, 0.0 if math.isinf(speed) else self.ring.step / speed):
                on_runaway()

        self.ring_start()
        self._thread = threading.Thread(target=turn, name="met-simulation", daemon=True)
        self._thread.start()

    def halt(self) -> None:
        if self._thread:
            write_word(self.ports.words, HALT, 1)
            self._thread.join()
            self._thread = None
            write_word(self.ports.words, HALT, 0)

    def fits(self, operations: Records) -> bool:
        return len(operations) <= len(self.ports.mailbox)

    def apply(self, operations: Records) -> Records:
        """Apply operations between two ticks, all or none, wait for that, and return them with their tick and order.

        If they were refused, the last one's order is REFUSED, and its values are the numbers of the reason.
        """
        if not self.fits(operations):
            self.replace_ports(mailbox=operations.copy())
        self._bind_for(operations)
        self.ports.mailbox[: len(operations)] = operations
        self._ask(len(operations))
        return self.ports.mailbox[: len(operations)].copy()

    def _ask(self, request: int) -> None:
        write_word(self.ports.words, WAITING, request)
        while read_word(self.ports.words, WAITING):
            if self.running:
                time.sleep(1e-4)
            else:
                self.advance(0)

    def replace_ports(self, **arrays: Records) -> None:
        """Swap arrays that the loop reads. The thread must be halted."""
        assert not self.running
        self.ports = self.ports._replace(**arrays)  # type: ignore[arg-type]
        self._workings = *self._workings[:2], by_reference(self.ports)
        for feature in list(self._closures):
            self._bind(feature)
        if "script" in arrays:
            self._bind_for(arrays["script"])
            write_word(self.ports.words, SCRIPT_DONE, 0)

    def keep_rows_from(self, reader: object, tick: int | None) -> None:
        """Make a flat-out run wait rather than write over ``tick``; ``None`` lets go. Real time never waits."""
        with self._holds_lock:
            if tick is None:
                self._holds.pop(reader, None)
            else:
                self._holds[reader] = tick + len(self._rows) - LANES - 1
            write_word(self.ports.words, HOLD_AT, min(self._holds.values(), default=NEVER))

    def snapshot(self) -> Snapshot:
        """Return the present state, without a break in the run."""
        if not self.running:
            return self.layout.snapshot(self.ports.whole_state, self.ports.table)
        self._ask(NO_OPERATIONS)
        return self.last_answer()

    def last_answer(self) -> Snapshot:
        """Return the state just after the last command or snapshot."""
        return self.layout.snapshot(self.ports.answer, self.ports.table)

    def make_room_for_samples(self) -> None:
        """Allocate the ring of device samples, for as long as the ring of rows lasts. The thread must be halted."""
        if not len(self.ports.samples):
            self.replace_ports(
                samples=np.zeros(len(self._rows) * min(len(self.ports.last_readings), 2 * MOST_ROUTES), OPERATION)
            )

    @property
    def has_samples(self) -> bool:
        """Whether any device has spoken, or may."""
        return len(self.ports.samples) > 0

    @property
    def sample_count(self) -> int:
        return read_word(self.ports.words, SAMPLES)

    def samples_since(self, number: int | None) -> tuple[Records, int]:
        """Return the devices' samples from that number on, or all that are kept, and the next number."""
        ring, end = self.ports.samples, self.sample_count
        first = max(0, end - len(ring) * _SNAPSHOTS_OFFERED // (_SNAPSHOTS - 2)) if number is None else number
        samples = ring[np.arange(first, end) % max(1, len(ring))]
        if number is not None and self.sample_count - first > len(ring):
            raise MetError("the devices' samples came faster than they could be kept")
        return samples, end

    def periodic_snapshot(self, from_tick: int) -> Snapshot | None:
        """Return the first snapshot that the loop took at or after a tick, if it has and the ring still holds it."""
        spacing = self.ports.snapshot_ticks
        number = -(-from_tick // spacing)
        if not self.ring.first_tick < number * spacing <= self.tick:
            return None
        snapshot = self.layout.snapshot(self.ports.snapshots[number % _SNAPSHOTS], self.ports.table)
        return snapshot if self.tick + LANES < (number + _SNAPSHOTS) * spacing else None

    def stored_snapshots(self, after_tick: int, end_tick: int) -> list[Snapshot]:
        """Return the snapshots between two ticks that a recording keeps, as far as the ring still holds them."""
        spacing = _STORED_EVERY * self.ports.snapshot_ticks
        if after_tick // spacing == end_tick // spacing:
            return []
        first = max(after_tick, end_tick - _SNAPSHOTS * self.ports.snapshot_ticks) // spacing + 1
        return list(filter(None, map(self.periodic_snapshot, range(first * spacing, end_tick + 1, spacing))))

    def failed_rates(self) -> Array:
        """Return how fast each joint would have moved after the tick that failed; infinite for NaN."""
        rates = np.abs(self._scratch.work["acceleration"][self.state.drives["body"]]) * self.ring.step
        return np.asarray(np.nan_to_num(rates, nan=np.inf))
