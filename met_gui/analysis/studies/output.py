"""A study's outcomes as tables, and as heat maps over its first two parameters, where a cell shows its worst case."""

import csv
import io
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from met_gui.analysis.report.templates import figure, render
from met_gui.analysis.studies.case import HAS_RUN, Outcome
from met_gui.analysis.studies.study import Study
from met_gui.files.spreadsheet import as_text_cell
from met_gui.model.toml.writer import model_hash
from met_gui.scenario.requirements import Requirement


def titles(study: Study) -> list[str]:
    """Return a distinct title for each requirement."""
    names = [
        each.name or f"{each.measure.replace('_', ' ')} of {each.channel}" for each in study.plan.scenario.requirements
    ]
    return [f"{name} ({number})" if names.count(name) > 1 else name for number, name in enumerate(names, 1)]


def margin(requirement: Requirement, value: float) -> float:
    """Return how far within its bounds a value lies; it has failed if that is below zero."""
    gaps = (value - requirement.at_least, requirement.at_most - value)
    return min((gap for gap in gaps if gap == gap), default=math.inf)  # ∞ − ∞ is no bound


def _verdict(outcome: Outcome, place: int, requirement: Requirement) -> str:
    return (
        "failed" if outcome.fails(place, requirement) else "not judged" if outcome.values[place] is None else "passed"
    )


def case_message(outcome: Outcome, names: Sequence[str]) -> str:
    """Return all that a case's numbers do not say. ``names`` are the requirements' titles."""
    said = [outcome.message]
    for place, (name, value) in enumerate(zip(names, outcome.values, strict=True)):
        if reason := outcome.reason(place) or "it gave no value" * (value is None and outcome.status in HAS_RUN):
            said.append(f"{name}: {reason}")
    return "; ".join(filter(None, said))


def summary(outcomes: Sequence[Outcome]) -> str:
    counts = Counter(outcome.status for outcome in outcomes)
    others = [f"{count:,} {status}" for status, count in sorted(counts.items()) if status != "passed"]
    return ", ".join([f"{counts['passed']:,} of {len(outcomes):,} cases passed", *others])


def printed_table(study: Study, outcomes: Sequence[Outcome]) -> tuple[list[str], list[list[str]]]:
    def cells(outcome: Outcome) -> Iterator[str]:
        for place, (requirement, value) in enumerate(zip(requirements, outcome.values, strict=True)):
            failed = outcome.fails(place, requirement)
            if value is None:
                yield "FAILED no value" if failed else "-"
            else:
                yield f"{'FAILED' if failed else 'passed'} {requirement.show(value)}"

    requirements = study.plan.scenario.requirements
    rows = [
        [str(number), *(f"{value:.6g}" for value in case), outcome.status, *cells(outcome)]
        for number, (case, outcome) in enumerate(zip(study.cases, outcomes, strict=False), 1)
    ]
    return ["case", *(parameter.label for parameter in study.plan.parameters), "result", *titles(study)], rows


def csv_table(study: Study, outcomes: Mapping[int, Outcome]) -> bytes:
    """Values have every digit, in the unit of their requirement's bounds."""
    requirements, text = study.plan.scenario.requirements, io.StringIO()
    header = ["case", *(parameter.label for parameter in study.plan.parameters), "result"]
    names = titles(study)
    for title, requirement in zip(names, requirements, strict=True):
        unit = requirement.unit.replace("°", "deg").replace("·", "*")  # a spreadsheet garbles other than ASCII
        header += [f"{title} [{unit or '-'}]", f"{title} verdict"]
    writer = csv.writer(text)
    writer.writerow(map(as_text_cell, [*header, "message"]))
    for number, outcome in sorted(outcomes.items()):
        row: list[object] = [number + 1, *study.cases[number], outcome.status]
        for place, (requirement, value) in enumerate(zip(requirements, outcome.values, strict=True)):
            row += ["" if value is None else value * requirement.per_si, _verdict(outcome, place, requirement)]
        writer.writerow([*row, as_text_cell(case_message(outcome, names))])
    return text.getvalue().encode(errors="replace")


_MOST_LEVELS = 50
_LETTER_WIDTH = 5.8  # of a digit in the page's 9 px type, at most
_RAMP = np.array([(240, 246, 252), (158, 202, 225), (49, 130, 189), (8, 48, 107)])  # one hue, so it prints in grey
_NO_VALUE, _ALL_PASS, _SOME_FAIL = "#c9ccd1", "#cdebd8", "#f6c9c4"

Place = tuple[int, int]  # column and row


@dataclass(frozen=True, slots=True)
class Axis:
    """One axis of a heat map."""

    title: str
    labels: list[str]
    places: list[int]  # of each case
    binned: bool = False  # then the labels are of the edges between cells

    @property
    def size(self) -> int:
        return len(self.labels) - self.binned

    def label_stride(self, width: float) -> int:
        """Return how many cells apart labels must be, side by side across that width, so as not to touch."""
        return math.ceil(_LETTER_WIDTH * (max(map(len, self.labels)) + 1) * self.size / width)


@dataclass(frozen=True, slots=True)
class Cell:
    colour: str
    text: str
    failed: bool
    dark: bool = False


@dataclass(frozen=True, slots=True)
class HeatMap:
    title: str
    caption: str
    cells: dict[Place, Cell]
    scale: tuple[str, ...] = ()  # the values at the start, the middle and the end of the colours
    logarithmic: bool = False


def _axis(study: Study, index: int) -> Axis:
    if index >= len(study.plan.parameters):
        return Axis("", [""], [0] * len(study.cases))
    parameter, values = study.plan.parameters[index], np.array([case[index] for case in study.cases])
    title = f"{parameter.title} ({parameter.unit})" if parameter.unit else parameter.title
    levels, places = np.unique(values, return_inverse=True)
    bins = _MOST_LEVELS if study.seed is None else min(max(math.isqrt(len(values) // 4), 2), 16)
    if len(levels) <= bins or (len(levels) <= 16 and len(levels) < len(values)):
        digits = next(d for d in range(3, 18) if len({figure(level, d) for level in levels}) == len(levels))
        return Axis(title, [figure(level, digits) for level in levels], places.tolist())
    edges = (np.geomspace if study.logarithmic[index] else np.linspace)(levels[0], levels[-1], bins + 1)
    return Axis(title, [figure(edge, 3) for edge in edges], np.searchsorted(edges[1:-1], values).tolist(), True)


def _colour(share: float) -> str:
    stops = np.linspace(0.0, 1.0, len(_RAMP))
    return "#" + "".join(f"{round(np.interp(share, stops, channel)):02x}" for channel in _RAMP.T)


def _overall(groups: Mapping[Place, Sequence[Outcome]]) -> HeatMap:
    cells = {}
    for place, outcomes in groups.items():
        passed = sum(outcome.status == "passed" for outcome in outcomes)
        text = outcomes[0].status if len(outcomes) == 1 else f"{passed}/{len(outcomes)}"
        cells[place] = Cell(_ALL_PASS if passed == len(outcomes) else _SOME_FAIL, text, passed < len(outcomes))
    return HeatMap("All requirements", "Cases that met every requirement, with no fault.", cells)


def _requirement_map(study: Study, index: int, groups: Mapping[Place, Sequence[Outcome]]) -> HeatMap:
    requirement = study.plan.scenario.requirements[index]
    cells, worst = {}, {}
    for place, outcomes in groups.items():
        values = [value for each in outcomes if (value := each.values[index]) is not None]
        if len(values) < len(outcomes):
            cells[place] = Cell(_NO_VALUE, "–", True)
        elif math.isinf(least := min(values, key=lambda value: margin(requirement, value))):
            cells[place] = Cell(_NO_VALUE, figure(least), margin(requirement, least) < 0.0)
        else:
            worst[place] = least
    low, high = min(worst.values(), default=0.0), max(worst.values(), default=0.0)
    logarithmic = low > 0.0 and high > 30 * low  # one unstable case must not wash out the rest
    # Enough digits that cells of clearly different colours do not read the same.
    digits = min(7, max(3, 2 + math.ceil(math.log10(max(-low, high) / (high - low))))) if high > low else 3
    for place, value in worst.items():
        share = math.log(value / low, high / low) if logarithmic else (value - low) / (high - low or 1.0)
        text = figure(value * requirement.per_si, digits)
        cells[place] = Cell(_colour(share), text, margin(requirement, value) < 0.0, share > 0.55)
    middle = math.sqrt(low * high) if logarithmic else (low + high) / 2
    scale = tuple(f"{figure(value * requirement.per_si, digits)} {requirement.unit}" for value in (low, middle, high))
    caption = requirement.demand(study.plan.scenario.step)
    return HeatMap(titles(study)[index], caption, cells, scale if worst else (), logarithmic)


@dataclass(frozen=True, slots=True)
class HeatMaps:
    across: Axis
    up: Axis
    shared: bool  # some cell has several cases
    maps: list[HeatMap]
    ramp: list[str]


def heat_maps(study: Study, outcomes: Sequence[Outcome]) -> HeatMaps:
    across, up = _axis(study, 0), _axis(study, 1)
    groups = defaultdict(list)
    for column, row, outcome in zip(across.places, up.places, outcomes, strict=True):
        groups[column, row].append(outcome)
    maps = [_requirement_map(study, index, groups) for index in range(len(study.plan.scenario.requirements))]
    ramp = [_colour(step / 39) for step in range(40)]
    return HeatMaps(across, up, len(groups) < len(outcomes), [_overall(groups), *maps], ramp)


def heat_map_page(study: Study, outcomes: Sequence[Outcome]) -> bytes:
    return render(
        "heat_map.html",
        study=study,
        summary=summary(outcomes),
        model_hash=model_hash(study.plan.scenario.model),
        heat=heat_maps(study, outcomes),
    )
