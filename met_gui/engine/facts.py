"""What an event says for code to read, beside its text. Recordings store these fields by name."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Judgement:
    """A requirement's verdict. Recordings store these fields by name."""

    name: str
    channel: str  # for a margin, the joint
    measure: str
    start: float  # [s]
    end: float
    at_least: float | None  # SI, but for % and dB
    at_most: float | None
    value: float | None  # None if the interval was not covered and measured throughout, or the measure is not finite
    passed: bool
    in_degrees: bool  # as the bounds were given
    demand: str  # in words, without the name
    found: str  # the value in words, or why there is none
    failure: str = ""  # why it failed whatever its bounds, if it did
    loop: str = ""  # of a margin, if that was named
    withdrawn: bool = False  # this takes back the same verdict given earlier, whose requirement was edited or removed


@dataclass(frozen=True, slots=True)
class Awaited:
    """A margin that is still to be analysed. This failure stands unless its verdict follows."""

    judgement: Judgement


@dataclass(frozen=True, slots=True)
class EngagedBefore:
    """A device that a run began with, whose command came earlier."""

    joint: str | None  # None if it leads the tool
    role: str
    device: str
    emulated: bool


@dataclass(frozen=True, slots=True)
class CutOff:
    """The recording was never finished."""


@dataclass(frozen=True, slots=True)
class DeviceFault:
    joint: str | None  # None if it leads the tool
    output_unknown: bool = False


@dataclass(frozen=True, slots=True)
class Runaway:
    """The state stopped being finite, so the run is paused."""


@dataclass(frozen=True, slots=True)
class Refused:
    """A scenario's command could not be carried out when its time came."""


@dataclass(frozen=True, slots=True)
class OwnerChanged:
    """Some joints' set points have passed from one owner to another. Both are named as ``Readback.owners`` does."""

    joints: tuple[str, ...]
    before: str
    after: str


@dataclass(frozen=True, slots=True)
class Tripped:
    """A monitor has tripped."""

    joint: str
    monitor: str
    response: str
    provoked: bool  # a fault had been injected in that joint


@dataclass(frozen=True, slots=True)
class Touched:
    """Two solids have touched that should not."""

    first: str
    second: str


@dataclass(frozen=True, slots=True)
class ControllerFailed:
    """A user's controller has failed, and the built-in servos have its joints."""

    line: int | None  # of its source, if that is known


@dataclass(frozen=True, slots=True)
class GivenBefore:
    """The event's command came before the run began, and is still in force. A repeat needs it, but does not give it."""


Facts = (
    Tripped
    | Touched
    | ControllerFailed
    | GivenBefore
    | Judgement
    | Awaited
    | EngagedBefore
    | CutOff
    | DeviceFault
    | Runaway
    | Refused
    | OwnerChanged
)
