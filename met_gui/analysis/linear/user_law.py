"""The linear model of a user's controller at rest, by finite differences on a private instance.

The model is trusted only if it predicts what the law itself then does with a small random signal.
"""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from met_gui.analysis.conditions.operating_point import OperatingPoint, Posture
from met_gui.analysis.conditions.running_controller import RunningController
from met_gui.analysis.linear.controller import rate_estimator, states_in_use
from met_gui.engine.user_calls import ABANDONED, CALLS, IN_PROGRESS, in_use_for_good, supervise
from met_gui.errors import MetError
from met_gui.features.controller import interface, loading
from met_gui.model.geometry import Array

MOST_LAW_STATES = 256
_NUDGE = 2.0**-20  # of a value, or of 1 if that is more
_SHAKE = 1e-5  # [rad or m] of the random signal
_SAMPLES_CHECKED, _SAMPLES_CHECKED_ELSEWHERE = 500, 20
_FIRST_SAMPLES = 2  # in which a law may set itself up
_TOLERANCE = 0.005  # of what the signal does to an effort
_ROUNDING = 8 * np.finfo(float).eps
_never_returned: set[tuple[object, ...]] = set()  # each has cost a thread, so none is called again


class NotLinearError(MetError):
    """The controller has no linear model that can be trusted. The message says why."""


class _Sampler:
    """The law as a function of one vector, which ends with the memory that it returns.

    Before the memory come its joints' positions, rates and commands, and a displacement of each of the arm's motors,
    which moves only the terms of the nominal model.
    """

    def __init__(self, running: RunningController, address: int, words: NDArray[np.int64]) -> None:
        command, self._words, self._law = running.command, words, interface.LawFunction(address)
        self.running, self.count = running, len(command.joints)
        self.block = block = interface.new_block(self.count)
        sizes = self.count, len(command.parameters), command.states, len(command.channels)
        block.words[[interface.JOINTS, interface.PARAMETER_COUNT, interface.STATE_COUNT, interface.CHANNEL_COUNT]] = (
            sizes
        )
        block.parameters[: sizes[1]], block.numbers[interface.PERIOD] = (
            [*command.parameters.values()],
            1 / command.sample_hz,
        )
        self._memory = block.state[: command.states], block.effort, block.channels[: sizes[3]]
        self.efforts = slice(command.states, command.states + self.count)  # in the memory

    def place(self, terms: Array, slopes: Array) -> None:
        self._terms, self._slopes, self.inputs = terms, slopes, 3 * self.count + slopes.shape[1]

    def __call__(self, vector: Array, later: int = 0) -> Array:
        block, n, running, words = self.block, self.count, self.running, self._words
        block.position[:], block.rate[:], block.command[:] = vector[: 3 * n].reshape(3, n)
        terms = self._terms + self._slopes @ vector[3 * n : self.inputs]
        block.gravity[:], block.bias[:], block.mass_matrix[:] = terms[:n], terms[:n], terms[n:]
        at = self.inputs
        for part in self._memory:
            part[:], at = vector[at : at + len(part)], at + len(part)
        block.words[interface.SAMPLE] = running.samples + later
        block.numbers[interface.TIME] = running.time + later / running.command.sample_hz
        words[CALLS] += 1
        words[IN_PROGRESS] = words[CALLS]
        status = self._law(block.words.ctypes.data)
        words[IN_PROGRESS], memory = 0, np.concatenate(self._memory)
        if status or words[ABANDONED] or not np.isfinite(memory).all():
            raise NotLinearError("it failed when it was tried at rest")
        return memory


def _model_terms(posture: Posture, joints: list[int], rotors: Array) -> tuple[Array, Array]:
    """Return the gravity efforts and the mass matrix as the tick gives them, and their slopes along each motor."""
    structure = posture.structure
    nominal, motions, to_joints = (
        structure.nominal_mechanism(posture.payload),
        structure.motions,
        structure.transmission.T,
    )

    def at(q: Array) -> Array:
        weights = nominal.inverse_dynamics(q, 0.0 * q, 0.0 * q) @ motions * (not structure.floats)
        mass = to_joints @ (motions.T @ nominal.mass_matrix(q) @ motions + np.diag(rotors)) @ to_joints.T
        return np.concatenate([(to_joints @ weights)[joints], mass[np.ix_(joints, joints)].ravel()])

    terms = at(posture.q)
    changes = np.array([at(posture.q + 1e-5 * way) - at(posture.q - 1e-5 * way) for way in motions.T]).T
    changes[np.abs(changes) < 1e-13 * np.abs(terms).max()] = 0.0
    return terms, changes / 2e-5


def _jacobian(sample: _Sampler, rest: Array, later: int) -> Array:
    columns = []
    for k, size in enumerate(_NUDGE * 2.0 ** np.ceil(np.log2(np.maximum(np.abs(rest), 1.0)))):
        nudge = size * (np.arange(len(rest)) == k)
        above, below = sample(rest + nudge, later), sample(rest - nudge, later)
        columns.append((above - below) * (np.abs(above - below) > _ROUNDING * np.abs(above)) / (2.0 * size))
    slopes = np.array(columns).T
    own = slopes[:, sample.inputs :]
    own[np.abs(own - 1.0) < 1e-8] = 1.0  # rounding must not make an integrator leak or grow
    return slopes


def _require_predicts(sample: _Sampler, rest: Array, slopes: Array, later: int, samples: int) -> None:
    inputs, efforts, random = rest[: sample.inputs], sample.efforts, np.random.default_rng(0)
    still, shaken, change = rest[sample.inputs :], rest[sample.inputs :], np.zeros(len(slopes))
    found = np.zeros((3, samples, sample.count))
    for k, signal in enumerate(random.uniform(-_SHAKE, _SHAKE, (samples, len(inputs)))):
        still = sample(np.concatenate([inputs, still]), later + k)
        shaken = sample(np.concatenate([inputs + signal, shaken]), later + k)
        change = slopes @ np.concatenate([signal, change])
        found[:, k] = shaken[efforts] - still[efforts], change[efforts], still[efforts]
    miss, size, level = (np.abs(each).max(axis=0) for each in (found[0] - found[1], found[0], found[2]))
    if not (miss <= _TOLERANCE * size + 1e3 * _ROUNDING * level).all():
        raise NotLinearError("it is not smooth at rest, or it does not do the same at every sample")


def _linearised(sample: _Sampler, rest: Array, later: int, samples: int) -> Array:
    first = sample(rest, later)
    slopes = _jacobian(sample, rest, later)
    # A hidden integrator comes back to where it was after a nudge each way, so give it one more.
    sample(rest + _SHAKE * np.arange(1, len(rest) + 1) * (np.arange(len(rest)) < sample.inputs), later)
    if not np.array_equal(first, sample(rest, later)):
        raise NotLinearError("it keeps state of its own, outside io.state, so two equal calls differ")
    _require_predicts(sample, rest, slopes, later, samples)
    return slopes


def _watched(running: RunningController, work: Callable[[_Sampler], tuple[Array, Array]]) -> tuple[Array, Array]:
    """Do some work with a private instance, on a thread that is given up if a call does not return."""
    key, name = (running.command.key_number, *running.command.parameters.values()), running.command.code.name
    words, results = np.zeros(3, np.int64), list[tuple[Array, Array]]()

    program = loading.load(running.code)
    sample = _Sampler(running, program.address, words)

    def run() -> bool:
        with np.errstate(all="ignore"):
            results.append(work(sample))
        return True

    interrupted = threading.Event()
    if key not in _never_returned and not supervise(
        run, words, paced=False, is_urgent=interrupted.is_set, interrupt=interrupted.set
    ):
        in_use_for_good.append((program, sample))
    if interrupted.is_set():
        raise KeyboardInterrupt
    if not results:
        _never_returned.add(key)
        raise MetError(
            f"the controller {name} did not return from a sample, so it has no margins; look for an endless loop"
        )
    return results[0]


@dataclass(frozen=True, eq=False)
class _Setting:
    """All that the slopes depend on. It is equal to another of the same controller and posture."""

    point: OperatingPoint

    def __hash__(self) -> int:
        return id(self.point.posture)

    def __eq__(self, other: object) -> bool:
        mine, theirs = self.point, vars(other)["point"]
        same = mine.controller is theirs.controller and mine.posture is theirs.posture
        return same and np.array_equal(mine.settings["effort_limit"], theirs.settings["effort_limit"])


@lru_cache(maxsize=1024)
def _slopes(setting: _Setting) -> tuple[Array, Array] | str:
    """Return the vector at rest and the slopes of the next memory, or why there are none."""
    point, running = setting.point, setting.point.controller
    assert running
    assert point.origin
    if running.command.code.kind == "fmu":
        return "an FMU keeps state of its own"
    if running.command.states > MOST_LAW_STATES:
        return f"it has {running.command.states} states, and linearising takes up to {MOST_LAW_STATES}"
    joints, origin = point.controlled, point.origin
    at_origin = None if point.posture is origin else _slopes(_Setting(point.in_posture(origin)))
    if isinstance(at_origin, str):
        return at_origin
    terms, q = _model_terms(point.posture, joints, point.tunings["nominal_rotor"]), point.posture.q[joints]
    inputs = np.concatenate([q, 0.0 * q, q + running.errors, np.zeros(len(point.settings))])
    first = max(_FIRST_SAMPLES - running.samples, 0)

    def work(sample: _Sampler) -> tuple[Array, Array]:
        sample.place(*terms)
        sample.block.effort_limit[:], memory = point.settings["effort_limit"][joints], running.memory
        if at_origin:  # a state that follows the position, as a filter's does, comes along to the new pose
            (rest, slopes), size = at_origin, len(inputs)
            moved = slopes[:, :size] @ (inputs - rest[:size])
            memory = rest[size:] + np.linalg.lstsq(np.eye(len(slopes)) - slopes[:, size:], moved)[0]
        for later in range(0 if at_origin else first):
            memory = sample(np.concatenate([inputs, memory]), later)
        rest = np.concatenate([inputs, memory])
        return rest, _linearised(sample, rest, first, _SAMPLES_CHECKED_ELSEWHERE if at_origin else _SAMPLES_CHECKED)

    try:
        return _watched(running, work)
    except NotLinearError as error:
        return str(error)


def linear_law(point: OperatingPoint) -> tuple[Array, NDArray[np.bool_]]:
    """Return [[A, B], [C, D]] for one sample of the point's controller, with its joints' rate estimators.

    The inputs are each motor's sensed position, each encoder's reading, each tachometer and each joint's set point.
    The outputs are the motors' demands. With it comes whether the law feeds each joint's position back to its effort.
    """
    assert point.controller
    if isinstance(found := _slopes(_Setting(point)), str):
        raise NotLinearError(f"the controller {point.controller.command.code.name} cannot be linearised: {found}")
    slopes, joints, motions, count = found[1], point.controlled, point.posture.structure.motions, len(point.settings)
    estimators = [rate_estimator(point.tunings[j]) for j in joints]
    size = len(slopes) + sum(len(each) - 2 for each in estimators)
    rows, at = np.eye(size + 4 * count), len(slopes)
    sensed, readings, tachometers, commands = rows[size:].reshape(4, count, -1)
    rates, shifts, following = np.zeros_like(sensed), np.zeros_like(sensed), []
    for j, estimator in zip(joints, estimators, strict=True):
        own = rows[at : at + len(estimator) - 2]
        result = estimator @ np.vstack([own, tachometers[j], readings[j]])
        rates[j], shifts[j], at = result[-2], result[-1], at + len(own)
        following.append(result[:-2])
    seen = (motions @ sensed + shifts)[joints], (motions @ rates)[joints], commands[joints], sensed
    memory = slopes @ np.vstack([*seen, rows[: len(slopes)]])
    efforts = memory[point.controller.command.states :][: len(joints)]
    matrix = np.vstack([memory, *following, motions[joints].T @ efforts])
    used = states_in_use(matrix, size).tolist()
    stiff, reached = np.zeros(count, bool), slopes[:, : len(joints)] != 0.0
    links = (slopes[:, -len(slopes) :] != 0.0).astype(float)
    while not np.array_equal(reached, further := reached | (links @ reached > 0.0)):
        reached = further
    stiff[joints] = np.diag(reached[point.controller.command.states :])
    return matrix[[*used, *range(size, len(matrix))]][:, [*used, *range(size, len(rows))]], stiff
