"""Device profiles: finding and reading one, and the list of the drivers that one can name."""

import pkgutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import cast

from pydantic import BaseModel, ConfigDict

from met_gui import paths
from met_gui.devices.driver import Address, DriverKind, Traits
from met_gui.errors import MetError, unknown_name, within
from met_gui.files.places import checked_path
from met_gui.files.toml_file import Schema, parse_toml, read_toml_text

_FOLDER = paths.RESOURCES / "devices"
# Each DriverKind by its name in a profile. It is imported from devices/drivers when it is first needed.
DRIVERS = {
    "visa": "visa.driver:VISA",
    "phantom": "phantom.driver:PHANTOM",
    "virtual-phantom": "phantom.driver:VIRTUAL_PHANTOM",
    "socket": "socket_link.driver:SOCKET",
}
_KIND = "device profile"
_kept_texts: ContextVar[Mapping[str, str]] = ContextVar("kept_texts")
connected_traits: dict[str, Traits] = {}  # of each device that this program has connected, by its profile's name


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
        raise MetError(f"{unknown_name(_KIND, name_or_path, bundled_profiles())} (or give a .toml file)")
    return path.absolute()


def profile_texts(address: Address) -> dict[str, str]:
    """Return the text of each profile that the address uses, by its path."""
    used = [profile_path(name) for name in (address.profile, address.sensor_profile) if name]
    return {str(path): read_toml_text(path, kind=_KIND) for path in used}


@contextmanager
def reading_from(texts: Mapping[str, str]) -> Iterator[None]:
    """Have this thread read ``profile_texts`` in place of the files, which may since have been edited or removed."""
    token = _kept_texts.set(texts)
    try:
        yield
    finally:
        _kept_texts.reset(token)


def read_profile_as(name_or_path: str, schema: type[Schema]) -> Schema:
    path = profile_path(name_or_path)
    text = _kept_texts.get({}).get(str(path)) or read_toml_text(path, kind=_KIND)
    return parse_toml(text, schema, kind=_KIND, source_name=str(path))


def read_heading(name_or_path: str) -> Heading:
    heading = read_profile_as(name_or_path, Heading)
    if heading.driver not in DRIVERS:
        with within(profile_path(name_or_path)):
            raise unknown_name("driver", heading.driver, DRIVERS)
    return heading


def driver_kind(name: str) -> DriverKind:
    return cast(DriverKind, pkgutil.resolve_name(f"met_gui.devices.drivers.{DRIVERS[name]}"))


def kind_of(profile: str) -> DriverKind:
    """Return the descriptor of the driver that a profile names."""
    return driver_kind(read_heading(profile).driver)


def traits_of(device: str) -> Traits | None:
    """Return the traits of a device that a run names, if it has been connected or its profile is a bundled one."""
    if device in connected_traits or device.casefold() not in bundled_profiles():
        return connected_traits.get(device)
    kind = kind_of(device)
    return kind.expected_traits(Address(device, kind.example_resource))


def check_address(address: Address) -> frozenset[str]:
    """Check an address and the whole of its profiles, contacting nothing. Return the names of its buses."""
    kind = kind_of(address.profile)
    for name in ("adapter", "sensor_profile", "sensor_resource"):
        if getattr(address, name) and name not in kind.address_fields:
            raise MetError(f"{Path(address.profile).stem} takes no adapter and no separate sensor; leave those empty")
    return kind.check(address)


def check_profile(name_or_path: str) -> Heading:
    """Read the whole of a profile, contacting nothing."""
    check_address(Address(name_or_path, kind_of(name_or_path).example_resource))
    return read_heading(name_or_path)
