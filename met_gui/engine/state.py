"""The state of a run, and the scratch space of its tick."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from met_gui.dynamics.centroidal import Batch
from met_gui.jit.compiling import Record, Records, inlined, record_type
from met_gui.model.geometry import Array

RUNAWAY_RATE = 1e6  # [rad/s or m/s] beyond this the next few ticks overflow

RUN = record_type(
    tick=np.int64,
    applied=np.int64,  # operations so far, which orders commands and snapshots within a tick
    reset_tick=np.int64,  # from which the servos' clocks count
    step=float,
    gravity=3,
    tool=np.uint32,
    stopped=np.bool_,
    loaded=np.bool_,  # some frame may have a push on it
    trajectory_waits=np.bool_,
    engaged=np.bool_,  # some joint may be
    delayed=np.bool_,  # the delay lines are or have been in use
    fault_tick=np.int64,  # 1 + the tick at which the oldest fault that is still there was injected; 0 for none
    stopping=np.bool_,  # a stop is being measured
    stop_tick=np.int64,
    stop_place=3,  # the tool's, then
    stop_measures=5,  # as engine.channels has them
    collision=4,  # as engine.channels has them
    substeps=np.int64,  # that an impact needs in the next tick
    topics=np.int64,  # a bit for each group of channels that a feature has opened
    awake=np.int32,  # a bit for each feature that takes part in the tick
    used=np.int32,  # and for each that ever has
)
# An entry of C − I and of C⁻¹ − I, where C is the transmission's matrix.
COUPLING = record_type(row=np.uint32, column=np.uint32, share=float, inverse_share=float)
PUSH = record_type(force=3, moment=3, end_tick=np.int64)
NOTICE = record_type(tick=np.int64, order=np.int64, code=np.int64, subject=np.int64, values=2, refuses=np.bool_)

# What the loop works out for itself, and what a feature may tell it. Kernels call this record ``loop``.
TICK_WORK = record_type(
    # The present sub-step.
    h=float,  # [s]
    span=float,  # [ticks]
    elapsed=float,  # [ticks] before it
    batches=np.bool_,  # this tick leaves its row's tool and totals to ``finish_rows``
    longest_now=float,  # [ticks] of any in this tick
    # From ``survey_servos``.
    refreshed=np.bool_,  # the tunings' derived values are up to date
    on_ticks=np.bool_,  # every sample and every delayed demand falls on the start of a tick
    exact=np.bool_,  # the controller's model at its sensed pose is the plant, so one placing serves both
    accelerates=np.bool_,  # some servo feeds acceleration forward
    winding=np.bool_,  # some gear is still to be wound up
    monitored=np.bool_,  # some joint has a monitor
    drifts=np.bool_,  # some encoder does
    longest=float,  # [ticks] of a sub-step at rest
    # Constants.
    plain=np.bool_,  # the model is nominal, with no elastic gear and no linkage
    has_passive=np.bool_,
    linked=np.bool_,  # it has a mimic joint or a coupled gearbox
    with_columns=np.int64,  # the bits of the features that always have channels
    # From the monitors.
    must_stop=np.bool_,  # the joints in ``joints_to_stop``,
    stops_all=np.bool_,  # or all
    # From the features.
    reshaped=np.bool_,  # the tree may be other than the plain arm's
    least_substeps=np.int64,
    nominal_count=np.int64,  # so many of the nominal tree's bodies are in use
    nominal_differs=np.bool_,  # it lacks a bending that the plant has, or has a payload in a link
    body_count=np.int64,  # so many of the tree's bodies are in use
    constrained=np.int64,  # the bits of the features that are asked after each recursion
    floating=np.bool_,  # the base is free
    unsound=np.bool_,
    calm=np.bool_,  # no command since the last tick, and no joint was racing then
    coarse_ticks=np.int64,  # in which a joint turned further than a step can follow
    stored_energy=float,  # in springs other than the gears', at the start of this tick
    batched=np.int64,  # the latest ticks, whose rows still lack the tool and the totals
    notices=np.int64,  # so far
    notices_published=np.int64,  # those that Python may read, since nothing can take them back
    refused=np.bool_,  # the command that is being applied is to be undone
    woken=np.int32,  # the bits of the features that it has woken
    yielding=np.int64,  # in the phase YIELD: the joint that has a new owner,
    loser=np.int64,  # and its last, which the phase APPLY can still read
)


class State(NamedTuple):
    """What a run's future depends on, besides the model, the table and the features' own parts. Views of one buffer."""

    run: Records  # RUN, one
    q: Array  # the joints first, as dynamics.assembly has it
    v: Array
    acceleration: Array  # of the last tick
    start: Array  # the joints' positions that a reset returns to
    settings: Records  # SETTINGS, one a drive
    drives: Records  # DRIVE_STATE
    tunings: Records  # TUNING, one a drive
    servos: Records  # SERVO_STATE
    monitors: Records  # MONITOR
    plans: Records  # PLAN
    routes: Records  # ROUTE
    chirp: Records  # CHIRP, one
    pushes: Records  # PUSH, one a frame


class Nominal(NamedTuple):
    """The controller's model of the arm. Its bodies have the places of the plant's, and there are none for payloads."""

    bodies: Records  # BODY
    work: Records  # BODY_WORK
    q: Array  # as sensed, with straight beams
    rest: Array  # zero rates
    couplings: Records  # COUPLING
    # One number for each joint.
    accelerations: Array
    weights: Array
    inertial_efforts: Array
    values: Array
    spare: Array


class Scratch(NamedTuple):
    tick: Records  # TICK_WORK, one
    work: Records  # BODY_WORK, in the middle of the step
    motions: Records  # BODY_MOTION, at its start
    batch: Batch
    middle_q: Array
    middle_v: Array
    nominal: Nominal
    delay_lines: Array  # (drives, samples). It is the end of the state's buffer, which is copied only once it is used
    drives_before: Records  # to return to if a step fails
    servos_before: Records
    plans_before: Records
    joints_to_stop: NDArray[np.bool_]
    listeners: NDArray[np.int64]  # for each phase, the bits of the features that take part in it
    user_calls: NDArray[np.int64]  # the words of ``engine.user_calls``
    later_row: Array  # of a sub-step after the tick's first
    features: NDArray[np.int64]  # each feature's function and its arguments, as two addresses
    operation: Records  # OPERATION, one: what the features are to apply
    draft: Array  # the numbers of an operation that needs more than it holds
    feature_row: Array  # the features' columns
    topics: NDArray[np.int64]  # for each group of those: its first and end, its feature's bit, and its own or 0
    notices: Records  # NOTICE, a ring
    refusal: Records  # NOTICE, one: why the last command was refused


@inlined
def add_notice(scratch: Scratch, run: Record, code: int, subject: int, first: float, second: float) -> None:
    """Leave Python the numbers from which it makes an event."""
    notice = scratch.notices[scratch.tick[0].notices % len(scratch.notices)]
    notice.tick, notice.order, notice.code, notice.subject = run.tick, run.applied, code, subject
    notice.values[0], notice.values[1] = first, second
    notice.refuses = False
    scratch.tick[0].notices += 1


@inlined
def refuse_command(scratch: Scratch, code: int, subject: int, first: float, second: float) -> None:
    """Have the whole of the command that is being applied undone, and leave Python the numbers of the reason."""
    if not scratch.tick[0].refused:
        refusal = scratch.refusal[0]
        refusal.code, refusal.subject, refusal.refuses = code, subject, True
        refusal.values[0], refusal.values[1], scratch.tick[0].refused = first, second, True
