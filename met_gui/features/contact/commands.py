"""The command that declares a touch as intended."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from met_gui.engine.commands import Command, Context
from met_gui.engine.commands.base import Spelling
from met_gui.engine.feature import Blueprint
from met_gui.engine.operations import Operation
from met_gui.errors import MetError
from met_gui.features.contact.state import INTEND
from met_gui.model.checks.solids import check_touch, touchable_names
from met_gui.model.contact import ANYTHING
from met_gui.model.limits import MOST_INTENDED_TOUCHES
from met_gui.model.manipulator import Manipulator


@dataclass(frozen=True)
class IntendTouch(Command):
    """Let two things touch without a fault, until a reset. Their distance then counts for no clearance."""

    first: str
    second: str
    key = "intend_touch"

    def operations(self, context: Context) -> list[Operation]:
        check_touch(context.model, (self.first, self.second))
        count = context.remembered.get(IntendTouch, int(context.parts["contact_summary"]["touches_intended"][0]))
        if count >= MOST_INTENDED_TOUCHES:
            raise MetError(
                f"a run takes {MOST_INTENDED_TOUCHES} intended touches; use {ANYTHING!r} for several at once"
            )
        context.remembered[IntendTouch], names = count + 1, touchable_names(context.model)
        return [Operation(INTEND, 0, (names.index(self.first), names.index(self.second)))]

    def describe(self, model: Manipulator) -> str:
        first, second = ("anything" if name == ANYTHING else name for name in (self.first, self.second))
        return f"Let {first} touch {second}"

    @classmethod
    def spellings(cls) -> dict[str, Spelling]:
        return {cls.key: Spelling(Annotated[list[str], Field(min_length=2, max_length=2)], lambda pair, *_: cls(*pair))}

    def written(self, blueprint: Blueprint) -> dict[str, object]:
        return {self.key: [self.first, self.second]}
