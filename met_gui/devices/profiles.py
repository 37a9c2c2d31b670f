"""Finding a device's profile, and the driver that it names."""

import importlib
from pathlib import Path
from typing import Protocol, cast

from pydantic import BaseModel, ConfigDict

from met_gui import paths
from met_gui.devices.driver import Address, Driver, JointData, Monitor
from met_gui.errors import MetError, unknown_name
from met_gui.files.places import checked_path, within
from met_gui.files.toml_file import read_toml

_FOLDER = paths.RESOURCES / "devices"
_DRIVERS = {
    "visa": "visa.driver",
    "phantom": "phantom.driver",
    "virtual-phantom": "phantom.driver",
    "socket": "link.driver",
}
# A resource that each driver's check takes, for reading a profile by itself.
_ANY_RESOURCE = {"visa": "TCPIP0::127.0.0.1::5025::SOCKET", "socket": "127.0.0.1:5025"}


class DriverModule(Protocol):
    def check(self, address: Address) -> frozenset[str]: ...
    def make(self, address: Address, joint: JointData, monitor: Monitor) -> Driver: ...


class Heading(BaseModel):
    """The keys that every profile has. The rest are its driver's."""

    model_config = ConfigDict(strict=True, defer_build=True)
    driver: str
    description: str = ""


def bundled_profiles() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.toml"))


def profile_path(name_or_path: str) -> Path:
    if name_or_path.casefold() in bundled_profiles():
        return _FOLDER / f"{name_or_path.casefold()}.toml"
    path = checked_path(name_or_path)
    if not path.suffix:
        raise MetError(f"{unknown_name('device profile', name_or_path, bundled_profiles())} (or give a .toml file)")
    return path.absolute()


def read_heading(name_or_path: str) -> Heading:
    path = profile_path(name_or_path)
    heading = read_toml(path, Heading, kind="device profile")
    if heading.driver not in _DRIVERS:
        with within(path):
            raise unknown_name("driver", heading.driver, _DRIVERS)
    return heading


def driver_module(profile: str) -> DriverModule:
    return cast(DriverModule, importlib.import_module(f"met_gui.devices.{_DRIVERS[read_heading(profile).driver]}"))


def check_profile(name_or_path: str) -> Heading:
    """Read the whole of a profile, contacting nothing."""
    heading = read_heading(name_or_path)
    driver_module(name_or_path).check(Address(name_or_path, _ANY_RESOURCE.get(heading.driver, "")))
    return heading
