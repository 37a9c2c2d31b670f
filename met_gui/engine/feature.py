"""The descriptor of a feature, and a model together with the features that a run of it can use."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from numpy.typing import NDArray

from met_gui.dynamics.assembly import Assembly
from met_gui.engine.channels import Channel, list_channels
from met_gui.engine.facts import Facts
from met_gui.engine.feature_calls import CODES_A_FEATURE, TICK_PHASES
from met_gui.model.geometry import Array
from met_gui.model.manipulator import Manipulator
from met_gui.motion.profile import LEADER_DEVICE, PROFILE, TRAJECTORY

Parts = Mapping[str, NDArray[Any]]  # of the state, by name

MOST_PUBLISHED = 64  # channels in a run
_Kept = TypeVar("_Kept")


class Notice(NamedTuple):
    """The numbers that a kernel posts for an event or a refusal."""

    code: int
    subject: int
    values: tuple[float, float]


class Explanation(NamedTuple):
    text: str
    kind: str = "notice"  # of the event
    facts: Facts | None = None  # and its ``facts``


class Topic(NamedTuple):
    """A group of a feature's channels. A run has it once it has used the feature, and the feature has opened it."""

    name: str
    channels: list[Channel]
    columns: range  # among all the features'
    feature: int  # its bit in run.used
    own: int  # its bit in run.topics; 0 if it needs no opening


@dataclass(frozen=True, eq=False)
class Feature:
    """Something that only some runs need. Its kernel is compiled apart from the tick, and sleeps until it is commanded.

    The kernel's entry point is ``bind`` in the module ``kernel`` of its package.
    """

    number: int  # from 1, and stored in recordings. Its codes of operations, notices and owners start at 100 times this
    package: str
    topic: str  # under which recordings keep its channels
    parts: Callable[["Blueprint"], Parts]  # its share of the state, as it starts. Recordings store these names
    channels: Callable[["Blueprint"], list[Channel]]
    arguments: Callable[["Blueprint", Parts], tuple[Any, ...]]  # of its kernel: parts, constants and scratch space
    commands: Sequence[type] = ()
    # Groups of channels, by topic, that a run has only once the kernel opens them. Their columns follow its others.
    later_channels: Callable[["Blueprint"], dict[str, list[Channel]]] = lambda blueprint: {}
    phases: Sequence[int] = TICK_PHASES  # those of a tick in which its kernel has something to do
    explain: Callable[["Blueprint", Notice], Explanation] = lambda blueprint, notice: Explanation(str(notice))
    owners: Mapping[int, str] = field(default_factory=dict)  # the words for each code under which it claims joints
    starts_awake: Callable[["Blueprint"], bool] = lambda blueprint: False
    # Whether a stored state and its table can be run. Kernels check no index, so the stored ones are checked here.
    fits: Callable[["Blueprint", Parts, Array], bool] = lambda blueprint, parts, table: True
    applied_to: Callable[[Manipulator, "Blueprint", Parts], Manipulator] = lambda model, blueprint, parts: model
    tokens: Callable[[Parts], Iterable[float]] = lambda parts: ()  # of the devices that are engaged through it
    # The commands, given before a stored state, whose effect that state cannot hold by itself.
    in_force: Callable[[Parts], Iterable[Any]] = lambda parts: ()
    is_bulky: bool = False  # its parts are large, and no other kernel writes them. They are copied only once it is used
    calls_user_code: bool = False  # which may never return; see ``engine.user_calls``

    @property
    def name(self) -> str:
        return self.package.rpartition(".")[2]

    @property
    def bit(self) -> int:
        return 1 << self.number - 1

    @property
    def kernel(self) -> str:
        return f"{self.package}.kernel"


class Blueprint(Assembly):
    """An assembly with its features, from which a run's state and channels follow."""

    def __init__(self, arm: Manipulator, features: Sequence[Feature]) -> None:
        super().__init__(arm)
        assert [feature.number for feature in features] == list(range(1, len(features) + 1))
        self.features = features
        self.published: list[Channel] = []  # by users' controllers so far. They follow the last feature's columns
        self._kept: dict[type, Any] = {}
        self.owners = {PROFILE: "the motion profile", TRAJECTORY: "a trajectory", LEADER_DEVICE: "a leading device"}
        self.owners |= {code: words for feature in features for code, words in feature.owners.items()}

    @cached_property
    def plain_channels(self) -> tuple[Channel, ...]:
        return list_channels(self.arm)

    @cached_property
    def topics(self) -> list[Topic]:
        topics, column, bit = [], 0, 1
        for feature in self.features:
            for name, channels in ({feature.topic: feature.channels(self)} | feature.later_channels(self)).items():
                own = 0 if name == feature.topic else bit
                topics.append(Topic(name, channels, range(column, column + len(channels)), feature.bit, own))
                column, bit = column + len(channels), bit + own
        return topics

    @property
    def feature_columns(self) -> int:
        """How many there are, before those that are published."""
        return self.topics[-1].columns.stop

    @property
    def channels(self) -> list[Channel]:
        return [*self.plain_channels, *(each for topic in self.topics for each in topic.channels)]

    def kept(self, kind: type[_Kept]) -> _Kept:
        """Return the one object of a class that a feature keeps for this run, outside its state."""
        if kind not in self._kept:
            self._kept.setdefault(kind, kind())
        found: _Kept = self._kept[kind]
        return found

    def feature_parts(self) -> Parts:
        return {name: part for feature in self.features for name, part in feature.parts(self).items()}

    def feature_with(self, code: int) -> Feature | None:
        """Return the feature that a code of an operation, a notice or an owner belongs to."""
        return self.features[code // CODES_A_FEATURE - 1] if code >= CODES_A_FEATURE else None

    def features_for(self, commands: Iterable[object]) -> list[Feature]:
        kinds = set(map(type, commands))
        return [feature for feature in self.features if not kinds.isdisjoint(feature.commands)]
