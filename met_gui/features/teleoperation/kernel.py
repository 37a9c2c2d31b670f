"""The kernel of teleoperation: the tool follows the stylus, and yields to what it meets.

Along the normal of whatever blocks the tool, the servos press with the force that the hand feels. The device is told
the plane at which the tool stands, and makes that force itself, so no stiff loop runs through the link.
"""

from met_gui.devices.mailbox import FAILED
from met_gui.dynamics.algebra import (
    Matrix,
    add,
    apply,
    apply_transpose,
    dot,
    length,
    matrix,
    rotation_matrix,
    scale,
    store,
    store_matrix,
    store_triple,
    subtract,
    times,
    times_transpose,
    triple,
    vector,
)
from met_gui.dynamics.connections import APART
from met_gui.dynamics.kinematics import frame_origin, frame_rotation
from met_gui.engine.coupling import BY_FAILURE, BY_SILENCE, FIRST_ANSWER_TIME, ON_REQUEST, post_state
from met_gui.engine.feature_calls import APPLY, COMMIT, FINISH, STEER, YIELD, Shared
from met_gui.engine.nominal import believed_arm
from met_gui.engine.operations import SAMPLE, ends_everything
from met_gui.engine.ownership import release_all
from met_gui.features.ball.room import BLOCKS
from met_gui.features.cartesian.quick_steering import (
    Steering,
    claim_tool,
    find_jacobian,
    response_time,
    servo_compliance,
    steer_tool,
    tool_frame,
)
from met_gui.features.teleoperation.state import (
    CLUTCH,
    DEFAULT_SCALE,
    DELAY,
    FEEL,
    HEADING,
    LEAD,
    MOVE_HAND,
    PATIENCE,
    RELEASE,
    SCALE,
    SET_LINK,
    STYLUS,
    Own,
    device_axes,
)
from met_gui.jit.atomics import Words
from met_gui.jit.closures import close_over
from met_gui.jit.compiling import Record, Records, entry_point, inlined, kernel, signed
from met_gui.model.geometry import ZERO, Array, Vector

_FORCE_GAIN = 0.3  # of the error in the contact force that the servos' proportional gains are given
_MEMORY = 5.0  # response times without touching, after which the tool gathers speed toward the hand again
_GATHERING = 0.002  # [sizes of the arm a response time²]
_LEAST_SMOOTHING = 0.01  # [s]


@kernel
def _end(lead: Record, how: int) -> None:
    if lead.token:
        lead.token, lead.ended = 0.0, how
    lead.heard = lead.tied = lead.button = False
    lead.stiffness = 0.0
    store(lead.felt, ZERO)
    store(lead.force, ZERO)
    store(lead.plane, ZERO)


@kernel
def _take_sample(lead: Record, slot: int, values: Array) -> None:
    if not lead.token or values[0] != lead.token:
        return
    if slot == 1:
        store(lead.gimbal, triple(values, 1))
        store(lead.felt, triple(values, 4))
        lead.heard = lead.stiffness > 0.0
    elif values[1] == FAILED:
        _end(lead, BY_FAILURE)
    else:
        store(lead.tip, triple(values, 2))
        lead.button, lead.stiffness, lead.silence = values[5] != 0.0, values[6], 0.0


@kernel
def _apply(shared: Shared, lead: Record, steering: Steering) -> None:
    operation = shared.scratch.operation[0]
    code, values = operation.code, operation.values
    if code == SAMPLE and operation.index >= len(shared.state.drives):
        _take_sample(lead, int(operation.index) - len(shared.state.drives), values)
    elif code == RELEASE or ends_everything(code):
        _end(lead, ON_REQUEST)
    elif code == LEAD:
        _end(lead, ON_REQUEST)
        claim_tool(shared, steering)
        lead.last_token, lead.damping, lead.silence = values[0], values[1], 0.0
        lead.token = 0.0 if shared.state.run[0].stopped else values[0]
    elif code == CLUTCH:
        lead.clutched = values[0] != 0.0
    elif code == MOVE_HAND:
        lead.hand_moves += 1.0
        for k in range(6):
            lead.hand[k] = values[k]
    elif code == SET_LINK:
        setting, value = signed(operation.index), values[0]
        if setting == SCALE:
            lead.scale = value
        elif setting == FEEL:
            lead.feel, lead.deaf = value, not value
        elif setting == DELAY:
            lead.delay = value
        elif setting == HEADING:
            lead.heading = value
        else:
            lead.turns = value != 0.0
        lead.tied &= setting in (FEEL, DELAY)


@kernel
def _stylus_rotation(gimbal: Array) -> Matrix:
    """The angles are positive to the right, down and clockwise."""
    turned = times(rotation_matrix((0.0, -gimbal[0], 0.0)), rotation_matrix((-gimbal[1], 0.0, 0.0)))
    return times(turned, rotation_matrix((0.0, 0.0, -gimbal[2])))


@inlined
def _sensed_tool(shared: Shared) -> Vector:
    return frame_origin(tool_frame(shared), believed_arm(shared.tree, shared.scratch)[1])


@kernel
def _tie(shared: Shared, lead: Record, steering: Steering) -> None:
    """Let the stylus as it is now stand for the pose of the set points."""
    frame, (_, work, q) = tool_frame(shared), believed_arm(shared.tree, shared.scratch)
    point, turn = frame_origin(frame, work), ZERO
    for j in range(len(steering.jacobian)):
        ahead = shared.state.plans[j].smooth_position - q[j]
        point = add(point, scale(ahead, triple(steering.jacobian[j], 0)))
        turn = add(turn, scale(ahead, triple(steering.jacobian[j], 3)))
    store(lead.tool_origin, point)
    store_matrix(lead.tool_rotation, times(rotation_matrix(turn), frame_rotation(frame, work)))
    for block in range(len(lead.untouched)):
        store(lead.normals[block], ZERO)
    lead.tied = True


@kernel
def _yield(
    shared: Shared, lead: Record, steering: Steering, block: int, force: Vector, wanted: Vector, pressing: Vector
) -> Vector:
    """Return the target, held back by one thing that may block the tool."""
    size, tool = length(force), _sensed_tool(shared)
    lead.untouched[block] += shared.state.run[0].step
    if size:
        store(lead.normals[block], scale(1.0 / size, force))
        lead.untouched[block] = 0.0
    normal = vector(lead.normals[block])
    if not length(normal):
        return wanted
    excess = size - max(-dot(pressing, normal), 0.0)
    level = dot(normal, tool)
    level -= _GATHERING * steering.size * max(lead.untouched[block] / response_time(shared) - _MEMORY, 0.0) ** 2
    if not size and level < dot(normal, wanted):
        store(lead.normals[block], ZERO)
    level += _FORCE_GAIN * servo_compliance(shared, steering, normal) * excess
    return add(wanted, scale(max(level - dot(normal, wanted), 0.0), normal))


@kernel
def _surface_force(shared: Shared, constraints: Records) -> Vector:
    """Return what surface constraints pressed on the tool's body with, along their normals, in the last tick."""
    total, frames = ZERO, shared.tree.frames
    for k in range(len(constraints)):
        surface = constraints[k]
        touches = surface.active and surface.one_sided and surface.contact != APART
        if touches and frames[surface.frame].body == tool_frame(shared).body:
            normal = apply(matrix(surface.anchor_axes), (0.0, 0.0, max(surface.strengths[2], 0.0)))
            total = add(total, apply(frame_rotation(frames[surface.other], shared.scratch.work), normal))
    return total


@kernel
def _lead(shared: Shared, lead: Record, room: Record, surface: Vector, steering: Steering) -> None:
    joints, axes, h = find_jacobian(shared, steering), device_axes(lead.heading), shared.state.run[0].step
    ratio, feel = lead.scale or DEFAULT_SCALE * steering.size, 0.0 if lead.deaf else lead.feel or 1.0
    clutched = lead.clutched or lead.button
    if not lead.tied or clutched != lead.resting:
        _tie(shared, lead, steering)
        lead.resting = clutched
        store(lead.tip_origin, vector(lead.tip))
        store(lead.gimbal_origin, vector(lead.gimbal))
    wanted, rotation = vector(lead.tool_origin), matrix(lead.tool_rotation)
    if not clutched:
        wanted = add(wanted, scale(ratio, apply(axes, subtract(vector(lead.tip), vector(lead.tip_origin)))))
        if lead.turns:
            turn = times_transpose(_stylus_rotation(lead.gimbal), _stylus_rotation(lead.gimbal_origin))
            rotation = times(times_transpose(times(axes, turn), axes), rotation)

    target, blocked = wanted, ZERO
    pressing = scale(-1.0 / feel if feel else 0.0, apply(axes, vector(lead.felt)))
    tool = _sensed_tool(shared)
    for block in range(BLOCKS + 1):
        force = vector(room.blocks[block]) if block < BLOCKS else surface
        target = _yield(shared, lead, steering, block, force, target, pressing)
        normal = vector(lead.normals[block])
        blocked = add(blocked, scale(max(dot(normal, subtract(tool, add(wanted, blocked))), 0.0), normal))
    steer_tool(shared, steering, joints, target, rotation)

    felt = 0.0 if clutched else feel
    normal = apply_transpose(axes, scale(1.0 / length(blocked), blocked)) if felt and length(blocked) else ZERO
    store(lead.plane, normal)
    lead.plane[3] = dot(normal, vector(lead.tip)) + length(blocked) / ratio
    # A ball that rides on the paddle is a mass at the far end of the link. Smoothed so, it cannot outweigh the damping.
    smoothing = max(_LEAST_SMOOTHING, room.mass * ratio * feel / lead.damping)
    change = subtract(scale(felt, apply_transpose(axes, vector(room.ball_force))), vector(lead.force))
    store(lead.force, add(vector(lead.force), scale(h / (smoothing + h), change)))


@kernel
def _post(shared: Shared, lead: Record, numbers: Array, block: Words) -> None:
    """Write the two blocks that devices.stylus describes."""
    numbers[0], numbers[1], numbers[5] = shared.state.run[0].tick, lead.token, lead.plane[3]
    store_triple(numbers, 2, vector(lead.plane))
    store_triple(numbers, 6, vector(lead.force))
    post_state(shared.devices, len(shared.state.drives), block)
    numbers[1], numbers[2] = lead.delay, lead.hand_moves
    for k in range(6):
        numbers[3 + k] = lead.hand[k]
    post_state(shared.devices, len(shared.state.drives) + 1, block)


@kernel
def _take_part(shared: Shared, own: Own, phase: int) -> None:
    lead, steering, columns = own.leads[0], own.steering, shared.columns
    if phase == APPLY:
        _apply(shared, lead, steering)
    elif phase == YIELD and shared.scratch.tick[0].loser == STYLUS:
        _end(lead, ON_REQUEST)
    elif phase == STEER:
        if lead.heard:
            pressed = add(_surface_force(shared, own.constraints), vector(own.contact[0].blocking))
            _lead(shared, lead, own.rooms[0], pressed, steering)
        columns[0], columns[1] = lead.heard, lead.clutched or lead.button
        columns[2], columns[3] = lead.delay, lead.stiffness
        store_triple(columns, 4, vector(lead.tip))
        store_triple(columns, 7, add(vector(lead.felt), vector(lead.force)))
    elif phase == FINISH and lead.token:
        lead.silence += shared.state.run[0].step
        if lead.silence > (PATIENCE if lead.heard else FIRST_ANSWER_TIME):
            _end(lead, BY_SILENCE)
    if not lead.token:
        release_all(shared.state.plans, STYLUS)
    # After a command too, since a paused loop has no tick to tell the device that an engagement has ended.
    if len(shared.devices) and (phase == FINISH or phase == COMMIT):  # noqa: SIM109
        _post(shared, lead, own.numbers, own.block)


@entry_point
def bind(shared: Shared, own: Own, room: Words) -> int:
    return close_over(_take_part, shared, own, room)
