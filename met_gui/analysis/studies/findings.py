"""What a study found: for each requirement a histogram, an envelope, the parameters that matter and the worst case."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from met_gui.analysis.studies.case import HAS_RUN, Outcome
from met_gui.analysis.studies.output import case_message, margin, summary, titles
from met_gui.analysis.studies.responses import Envelope
from met_gui.analysis.studies.results import read_outcomes
from met_gui.analysis.studies.sensitivity import Sensitivity, first_order_indices
from met_gui.analysis.studies.study import Study
from met_gui.model.geometry import Array
from met_gui.model.notes import list_names
from met_gui.scenario.requirements import Requirement

_MOST_BINS = 40
_WIDE = 100.0  # the ratio of the greatest value to the least, from which the bins go by ratio
_SIGNS_OF_BOUNDS: dict[str, tuple[int, ...]] = {
    "peak": (1, -1),
    "min": (1,),
    "max": (1,),
}  # others bound no whole curve
_TRENDS = {1: "the result rises with it", -1: "the result falls as it rises", 0: "its effect goes both ways"}


@dataclass(frozen=True, eq=False)
class Histogram:
    """The cases in each bin, in the unit of the requirement's bounds."""

    edges: Array
    passed: Array
    failed: Array
    logarithmic: bool

    @classmethod
    def of(cls, requirement: Requirement, values: Array) -> "Histogram | None":
        values = values[np.abs(values) < 1e100]
        if not values.size:
            return None
        passed = (requirement.at_least <= values) & (values <= requirement.at_most)
        values = values * requirement.per_si
        low, high = float(values.min()), float(values.max())
        bins, logarithmic = min(max(math.ceil(math.sqrt(len(values))), 5), _MOST_BINS), high > _WIDE * low > 0.0
        if high - low <= 1e-9 * abs(high):
            low, high, bins = low - 0.01 * (abs(low) or 1.0), high + 0.01 * (abs(high) or 1.0), 1
        bounds = (bound * requirement.per_si for bound in (requirement.at_most, requirement.at_least))
        bound = next((each for each in bounds if low < each < high), low) if bins > 1 else low
        ends = np.log([low, bound, high]) if logarithmic else np.array([low, bound, high])
        width = (ends[2] - ends[0]) / bins
        below, above = np.ceil(np.diff(ends) / width - 1e-9)
        edges = ends[1] + width * np.arange(-below, above + 1.0)  # with one at the bound
        edges = np.exp(edges) if logarithmic else edges
        edges[0], edges[-1] = min(edges[0], low), max(edges[-1], high)
        good, bad = (np.histogram(values[chosen], edges)[0].astype(float) for chosen in (passed, ~passed))
        return cls(edges, good, bad, logarithmic)


@dataclass(frozen=True, eq=False)
class Finding:
    """What the cases say about one requirement."""

    title: str
    requirement: Requirement
    numbers: list[int]  # of the cases that gave a value, from 0
    values: Array  # theirs, in SI units; some may be infinite
    valueless: list[int]  # the cases that ran, and failed with no value
    failures: int  # with those
    worst: int | None  # a case with no value, or else that nearest to a bound, or farthest beyond it
    histogram: Histogram | None
    left_out: str  # the cases that the histogram lacks, in sentences
    sensitivity: Sensitivity
    ranking: str  # what the sensitivity says, in sentences
    envelope: Envelope | None
    channel_unit: str  # in which to show the channel
    channel_scale: float

    @property
    def judged(self) -> int:
        """The number of cases that passed or failed it."""
        return len(self.numbers) + len(self.valueless)

    @property
    def worst_value(self) -> float | None:
        return float(self.values[self.numbers.index(self.worst)]) if self.worst in self.numbers else None

    @property
    def bounds(self) -> list[float]:
        """In the requirement's own unit."""
        asked = self.requirement
        return [bound * asked.per_si for bound in (asked.at_least, asked.at_most) if math.isfinite(bound)]

    @property
    def bounds_near_histogram(self) -> list[float]:
        """Those that can share an axis with the bins, and not squeeze them to a line."""
        if not (bins := self.histogram):
            return []
        low, high = float(bins.edges[0]), float(bins.edges[-1])
        reach = (low / _WIDE, high * _WIDE) if bins.logarithmic else (low - 3 * (high - low), high + 3 * (high - low))
        return [bound for bound in self.bounds if reach[0] <= bound <= reach[1]]

    @property
    def channel_bounds(self) -> list[float]:
        """The levels that bound the channel's curve over the judged time, in ``channel_unit``."""
        asked = self.requirement
        bounds = (bound for bound in (asked.at_least, asked.at_most) if math.isfinite(bound))
        signs = _SIGNS_OF_BOUNDS.get(asked.measure, ())
        if len(signs) > 1 and (spread := self.envelope):  # a side that the curves keep away from would waste the room
            reach = {1: float(spread.greatest.max()), -1: -float(spread.least.min())}
            signs = tuple(sign for sign in signs if reach[sign] >= 0.25 * max(reach.values()))
        return [sign * bound * self.channel_scale for bound in bounds for sign in signs]

    def judged_time(self, step: float) -> tuple[float, float]:
        ticks = self.requirement.ticks
        return (ticks.stop if self.requirement.measure == "final" else ticks.start) * step, ticks.stop * step


@dataclass(frozen=True, eq=False)
class Findings:
    """The findings of a study, whole or as far as it has run."""

    study: Study
    outcomes: Mapping[int, Outcome]  # by the case's place, from 0
    requirements: list[Finding]
    worst: int | None  # of all the cases that ran
    summary: str

    @property
    def complete(self) -> bool:
        return len(self.outcomes) == len(self.study.cases)

    @property
    def passed(self) -> bool:
        return self.complete and all(each.status == "passed" for each in self.outcomes.values())

    def message(self, number: int) -> str:
        return case_message(self.outcomes[number], [each.title for each in self.requirements])

    def response(self, finding: Finding, number: int) -> Array | None:
        """Return one case's least and greatest of each column in turn, in SI units, in the order that it moved."""
        stored = self.study.plan.sampling.unpack(self.outcomes[number].responses, finding.requirement.channel)
        if stored is None:
            return None
        falling = np.gradient(stored.sum(axis=0, dtype=float)) < 0.0 if stored.shape[1] > 1 else False
        return np.where(falling, stored[::-1], stored).T.ravel().astype(np.float64)


def _cases(count: int) -> str:
    return f"{count:,} case{'s' * (count != 1)}"


def _ranking(study: Study, sensitivity: Sensitivity, with_values: int) -> str:
    if sensitivity.why_none:
        return f"No ranking: {sensitivity.why_none}."
    leaders = sensitivity.leaders
    names = [study.plan.parameters[each.parameter].title for each in leaders]
    if len(leaders) == 1:
        share = f"{'about ' * sensitivity.estimated}{100 * leaders[0].index:.0f} %"
        said = [f"What matters most: {names[0]}, with {share} of the variance; {_TRENDS[leaders[0].trend]}."]
    elif leaders:
        doubt = "; there are too few cases to tell them apart" if sensitivity.estimated else ", equally"
        said = [f"What matters most: {list_names(names)}{doubt}."]
    elif sensitivity.estimated:
        said = ["No parameter stands out by itself; there may be too few cases to tell."]
    else:
        said = ["No parameter has an effect by itself."]
    if (rest := 1.0 - sum(each.high for each in sensitivity.effects)) > 0.1:
        said.append(f"{'At least ' * sensitivity.estimated}{100 * rest:.0f} % comes from parameters acting together.")
    if sensitivity.of_ranks:
        said.append("Ranks stand in for the values, since some are infinite or far out.")
    if missing := len(study.cases) - with_values:
        said.append(f"It leaves out {_cases(missing)} with no value, which may bias it.")
    return " ".join(said)


def _finding(study: Study, outcomes: Mapping[int, Outcome], place: int, title: str) -> Finding:
    requirement, plan = study.plan.scenario.requirements[place], study.plan
    found = {number: value for number, each in outcomes.items() if (value := each.values[place]) is not None}
    numbers, values = list(found), np.array(list(found.values()), float)
    margins = [margin(requirement, value) for value in found.values()]
    cases = np.array([study.cases[number] for number in numbers]).reshape(-1, len(plan.parameters))
    sensitivity = first_order_indices(cases, values, drawn=study.seed is not None)
    histogram = Histogram.of(requirement, values)
    valueless = [number for number, each in outcomes.items() if number not in found and each.status in HAS_RUN]
    counts = {
        "with an infinite value": int((np.abs(values) >= 1e100).sum()),
        "that failed with no value": len(valueless),
        "that did not run": len(outcomes) - len(found) - len(valueless),
    }
    lacking = " and ".join(f"{_cases(count)} {what}" for what, count in counts.items() if count)
    why = next((f" In case {n + 1}, {reason}." for n in valueless if (reason := outcomes[n].reason(place))), "")
    responses = [plan.sampling.unpack(each.responses, requirement.channel) for each in outcomes.values()]
    kept = [each for each in responses if each is not None]
    unit = study.units.get(requirement.channel, "")
    in_degrees = unit.startswith("rad") and not requirement.unit.startswith("rad")
    return Finding(
        title,
        requirement,
        numbers,
        values,
        valueless,
        sum(each.fails(place, requirement) for each in outcomes.values()),
        valueless[0] if valueless else numbers[int(np.argmin(margins))] if numbers else None,
        histogram,
        f"Not in the histogram: {lacking}.{why}" if lacking else "",
        sensitivity,
        _ranking(study, sensitivity, len(found)),
        Envelope.of(plan.sampling.times(plan.scenario.step), kept) if kept else None,
        unit.replace("rad", "°") if in_degrees else unit,
        math.degrees(1.0) if in_degrees else 1.0,
    )


def _worst(outcomes: Mapping[int, Outcome], findings: list[Finding]) -> int | None:
    """A fault is worst, then a requirement with no value, and then the least margin as a share of what is allowed."""

    def scale(finding: Finding) -> float:
        bounds = [bound / finding.requirement.per_si for bound in finding.bounds]
        allowed = (bounds[1] - bounds[0]) / 2 if len(bounds) == 2 else abs(sum(bounds))
        return allowed or float(np.abs(finding.values[np.isfinite(finding.values)]).max(initial=0))

    scales = [scale(each) or 1.0 for each in findings]

    def soundness(number: int) -> tuple[bool, list[float]]:
        judged = zip(findings, outcomes[number].values, scales, strict=True)
        shares = (-math.inf if value is None else margin(each.requirement, value) / by for each, value, by in judged)
        return outcomes[number].status != "faulted", sorted(shares)  # the next least decides a tie, as of infinities

    return min((number for number, each in outcomes.items() if each.status in HAS_RUN), key=soundness, default=None)


def _summary(study: Study, outcomes: Mapping[int, Outcome]) -> str:
    from scipy.stats import binomtest

    said = [f"{summary(list(outcomes.values()))}."]
    if left := len(study.cases) - len(outcomes):
        said.append(f"{left:,} more {'is' if left == 1 else 'are'} still to run.")
    ran = [each.status for each in outcomes.values() if each.status in HAS_RUN]
    if study.seed is not None and ran:
        low, high = binomtest(ran.count("passed"), len(ran)).proportion_ci(0.95, "exact")  # Clopper and Pearson's
        rate = f"{math.floor(1000 * low) / 10:g} to {math.ceil(1000 * high) / 10:g} %"
        said.append(f"With 95 % confidence, {rate} of all such cases {'that run ' * (len(ran) < len(outcomes))}pass.")
    return " ".join(said)


def read_findings(study: Study, folder: Path) -> Findings | None:
    """Return those of the cases that a folder holds of this very study, if it holds any."""
    outcomes = read_outcomes(folder, study.fingerprint)
    return find_findings(study, outcomes) if outcomes else None


def find_findings(study: Study, outcomes: Mapping[int, Outcome]) -> Findings:
    outcomes = dict(sorted(outcomes.items()))
    each = [_finding(study, outcomes, place, title) for place, title in enumerate(titles(study))]
    worst = _worst(outcomes, each)
    for place, finding in enumerate(each):
        if worst is not None and outcomes[worst].values[place] == finding.worst_value:
            each[place] = replace(finding, worst=worst)
    return Findings(study, outcomes, each, worst, _summary(study, outcomes))
