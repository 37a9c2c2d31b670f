"""The keys of a Phantom's profile."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from met_gui.devices.profiles import read_heading, read_profile_as
from met_gui.errors import MetError
from met_gui.files.toml_file import Table

Positive = Annotated[float, Field(gt=0.0)]
NotNegative = Annotated[float, Field(ge=0.0)]


class Follower(Table):
    stiffness: Positive = 250.0  # [N/m]
    damping: NotNegative = 2.0  # [N·s/m]


class Mechanics(Table):
    mass: Positive = 0.045  # [kg]
    viscous: NotNegative = 2.0  # [N·s/m]
    coulomb: NotNegative = 0.03  # [N]
    reach_m: Positive = 0.1  # each way from the centre
    hand_stiffness: Positive = 400.0  # [N/m]
    hand_damping: NotNegative = 5.0  # [N·s/m]


class PhantomProfile(Table):
    driver: Literal["phantom", "virtual-phantom"]
    description: str = ""
    rate_hz: Annotated[float, Field(ge=50.0, le=1000.0)] = 500.0
    scale: Positive = 8.0  # [rad/m] for x, y and z
    max_force: Positive | None = None  # [N], to stay below the device's own
    own_damping: Positive = 2.0  # [N·s/m]; assumed, since a physical device does not report it
    require_calibration: bool = True
    follower: Follower = Field(default_factory=Follower)
    emulator: Mechanics = Field(default_factory=Mechanics)

    @model_validator(mode="after")
    def _only_an_emulator_has_mechanics(self) -> Self:
        if self.driver == "phantom" and "emulator" in self.given:
            raise ValueError('[emulator] is only for driver = "virtual-phantom"; remove it or change the driver')
        return self


def read_profile(name_or_path: str) -> PhantomProfile:
    if (driver := read_heading(name_or_path).driver) not in ("phantom", "virtual-phantom"):
        raise MetError(f"{name_or_path} is a profile for the {driver} driver; choose one for a Phantom")
    return read_profile_as(name_or_path, PhantomProfile)
