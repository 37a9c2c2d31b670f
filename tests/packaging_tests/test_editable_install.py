from hatchling.builders.wheel import WheelBuilder

from met_gui.paths import PACKAGE


def test_the_checkout_can_be_installed_in_place(tmp_path):
    """A Python file among the data folders breaks this, and so every fresh set-up."""
    (wheel,) = WheelBuilder(str(PACKAGE.parent)).build(directory=str(tmp_path), versions=["editable"])
    assert wheel.endswith(".whl")
