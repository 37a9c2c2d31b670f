from met_gui.devices.axis import Axis, RouteSpec
from met_gui.devices.couplings.tracking import TrackingCoupling
from met_gui.devices.driver import Address, Traits
from met_gui.devices.mailbox import JointState
from support.device_axes import JOINT


def test_a_loop_that_met_closes_keeps_to_an_effort_limit_that_is_lowered_while_engaged():
    spec = RouteSpec("elbow", "follower", Address("x"), inertia=1.0)
    axis = Axis(spec, Traits("a current drive", True, ("effort",), True, 25.0, max_effort=1.0), JOINT, 1.0, 0.0)
    at_rest = JointState(*[0.0] * 9)
    coupling, moved = TrackingCoupling(axis, at_rest, 0.0, 0.0, 0.05), at_rest._replace(position=1.0)
    assert coupling.demand(moved, 1.0).effort == 1.0
    coupling.adjust({"effort_limit": 0.2})
    assert coupling.demand(moved, 1.04).effort == 0.2
    coupling.adjust({"effort_limit": 30.0})
    assert coupling.demand(moved, 1.08).effort == 1.0  # the device's own
