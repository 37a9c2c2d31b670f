"""A drive's values in the data of a model file: where they are, and taking them out."""

from collections.abc import Callable

from met_gui.files.parameters import Parameter, parameters_of
from met_gui.files.toml_document import Data, Keys, get_at, plain, remove_at, set_at
from met_gui.model.drive import GEARBOX_VALUES, RATINGS, Motor, Servo
from met_gui.model.estimates import estimated, from_preset, saved_estimates
from met_gui.model.manipulator import Joint, Manipulator
from met_gui.model.presets import PRESETS

_PARTS = {"motor": parameters_of(Motor), "gearbox": GEARBOX_VALUES, "servo": parameters_of(Servo), "": RATINGS}
DECLARED: dict[str, tuple[Keys, Parameter]] = {
    each.name: ((part,) if part else (), each) for part, parameters in _PARTS.items() for each in parameters
}


def table_keys(model: Manipulator, name: str) -> tuple[str, ...]:
    """Return where the file has the drive of a moving joint, which may be one freedom of a joint."""
    whole, _, freedom = name.rpartition(".")
    return ("joint", name) if any(each.name == name for each in model.joints) else ("joint", whole, "freedom", freedom)


def remove_value(table: Data, name: str, joint: Joint) -> None:
    """Remove a value under each of its spellings."""
    at, declared = DECLARED.get(name, ((), Parameter(name=name)))
    own = [("drive_gains", gain.name) for gain in PRESETS[joint.drive.servo.preset].gains if gain.setting == name]
    for keys in (*((key,) for key in declared.file_keys), *own):
        remove_at(table, (*at, *keys))


def without_saved_estimates(data: Data, given: Manipulator, complete: Callable[[Manipulator], Manipulator]) -> Data:
    """Return a file's data less the estimates that the first release, or a recording, has written in it.

    The release's are known only by being what ``complete`` would choose, so they must go before any mass changes.
    """
    tidied, suspects = saved_estimates(given)
    places = {joint.name: table_keys(given, joint.name) for joint in given.moving_joints}
    names = [name for name, keys in places.items() if name in suspects or get_at(data, (*keys, "estimated"))]
    if not names:
        return data
    data, completed = dict(plain(data)), complete(given)
    if suspects:
        set_at(data, ("notes",), [note for note in data["notes"] if note in tidied.notes] or None)
    for joint in map(completed.joint, names):
        table = get_at(data, places[joint.name], {})
        table.pop("estimated", None)
        for name in {*estimated(joint.drive)} - {*from_preset(joint.drive)}:
            remove_value(table, name, joint)
    return data
