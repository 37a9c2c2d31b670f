"""The persistence time that a monitor really has, which a slow current loop can lengthen."""

from met_gui.model.drive import Monitor, Motor

_LONGEST = 3600.0  # [s] that a model file can hold


def persistence_of(monitor: Monitor, motor: Motor) -> float:
    """Return the monitor's own time, or for uncommanded torque the least that a healthy motor cannot outlast.

    A current that is the threshold above its demand falls by at least that much in each time constant. So it is gone,
    even from the effort limit, in the time constant over the threshold.
    """
    if monitor.kind != "uncommanded_torque" or not monitor.threshold:
        return monitor.persistence
    winding = (motor.inductance or 0.0) / motor.resistance if motor.resistance and motor.voltage else 0.0
    return max(monitor.persistence, min(max(motor.current_lag, winding) / monitor.threshold, _LONGEST))
