"""The tables of a study file."""

from typing import Literal

from met_gui.files.toml_file import Number, Pair, Table

MOST_CASES = 100_000
MOST_PARAMETERS = 64


class VaryTable(Table):
    parameter: str
    joint: str | None = None
    link: str | None = None
    motion: str | None = None
    values: list[Number] | None = None
    factors: list[Number] | None = None
    value_range: Pair | None = None
    factor_range: Pair | None = None
    steps: int | None = None
    spacing: Literal["linear", "log"] = "linear"


class StudyFile(Table):
    name: str | None = None
    description: str = ""
    scenario: str
    draws: int | None = None
    seed: int = 0
    vary: list[VaryTable]
