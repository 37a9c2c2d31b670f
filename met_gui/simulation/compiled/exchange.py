"""The compiled loop's end of the device mailbox, whose layout is in met_gui.devices.mailbox."""

from met_gui.devices.mailbox import BLOCK_WORDS, CHECKSUM_FACTOR, HEADER_WORDS, SLOT_WORDS
from met_gui.dynamics.compiling import Record, inlined, kernel
from met_gui.model.geometry import Array
from met_gui.servo.records import STUCK
from met_gui.simulation.compiled.atomics import Words, load_acquire, store_release


@inlined
def _checksum(block: Words) -> int:
    total = 1
    for k in range(BLOCK_WORDS - 1):
        total = total * CHECKSUM_FACTOR + block[k]  # wraps round, as it is meant to
    return total


@kernel
def fetch_reading(shared: Words, slot: int, block: Words) -> bool:
    """Copy a joint's latest Reading to ``block``. Return whether it is whole."""
    start = HEADER_WORDS + SLOT_WORDS * slot + BLOCK_WORDS
    for k in range(BLOCK_WORDS):
        block[k] = load_acquire(shared, start + k)
    return bool(_checksum(block) == block[BLOCK_WORDS - 1])


@kernel
def post_state(shared: Words, slot: int, block: Words) -> None:
    block[BLOCK_WORDS - 1] = _checksum(block)
    for k in range(BLOCK_WORDS):
        store_release(shared, HEADER_WORDS + SLOT_WORDS * slot + k, block[k])


@kernel
def write_joint_state(
    numbers: Array, tick: int, settings: Record, drive: Record, plan: Record, route: Record, w: Record, position: float
) -> None:
    """Write a JointState, after a tick."""
    delivered = w.effort - w.armature * w.acceleration
    if drive.link_contact == STUCK and not (settings.stiffness or settings.jammed):
        delivered += w.holding_effort  # what sticking friction took was not load; a stop or a jam is
    numbers[0], numbers[1] = tick, route.token if route.role else 0.0
    numbers[2], numbers[3], numbers[4] = plan.command, plan.command_rate, position
    numbers[5], numbers[6] = drive.sensed, drive.motor_rate
    numbers[7], numbers[8] = settings.feedforward * w.gravity_effort, -delivered
