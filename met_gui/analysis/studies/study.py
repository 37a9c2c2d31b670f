"""Reading a study file, and making its cases on a grid or by seeded draws.

All of it is checked against its scenario before anything runs.
"""

import hashlib
import itertools
import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import itemgetter
from pathlib import Path
from statistics import NormalDist

from met_gui.analysis.studies.case import Case, Plan, build_name
from met_gui.analysis.studies.controllers import binaries_of, controllers_of, without_paths
from met_gui.analysis.studies.parameters import (
    AMPLITUDE,
    NormalTable,
    Variation,
    VaryTable,
    find_variation,
    takes_whole_numbers,
)
from met_gui.analysis.studies.responses import Sampling
from met_gui.collision.inventory import require_solid_links
from met_gui.collision.shapes import with_hulls
from met_gui.engine.commands import Command, SetEffortLimit, SetServo
from met_gui.errors import MetError, within
from met_gui.features.catalog import new_blueprint
from met_gui.features.controller.commands import SetController, SetParameter
from met_gui.features.controller.loading import is_allowed
from met_gui.features.harmonic.commands import PlayMotion, SetAmplitudes
from met_gui.files.demos import demo_or_file
from met_gui.files.places import resolve
from met_gui.files.toml_file import Table, read_toml, shown, toml_kind
from met_gui.model.drive import LAW_GAINS
from met_gui.model.toml.writer import model_hash
from met_gui.scenario.judge import is_about_contact
from met_gui.scenario.reader import read_scenario
from met_gui.scenario.scenario import ArmSource, Scenario

MOST_CASES = 100_000
MOST_PARAMETERS = 64


class StudyFile(Table):
    name: str | None = None
    description: str = ""
    scenario: str
    draws: int | None = None
    seed: int = 0
    vary: list[VaryTable]


WAYS = ("values", "factors", "value_range", "factor_range", "value_normal", "factor_normal")
_NOTABLE_CUT = 0.001  # of a normal distribution


def place(number: int, table: VaryTable) -> str:
    return f"vary number {number} ({shown(table.parameter)})"


def _listed(table: VaryTable) -> list[float] | None:
    return table.values if table.factors is None else table.factors


def _check(table: VaryTable, drawn: bool) -> None:
    if len(table.given.intersection(WAYS)) != 1:
        raise MetError(f"give exactly one of {', '.join(WAYS)}")
    if ends := table.value_range or table.factor_range:
        if not 0.0 < ends[1] - ends[0] < math.inf:
            raise MetError(f"the range from {ends[0]:g} to {ends[1]:g} will not do; give a lower number, then a higher")
        if table.spacing == "log" and ends[0] <= 0.0:
            raise MetError("a log range must lie above zero; raise its start")
        if drawn and table.steps is not None:
            raise MetError("draws are made from the whole range; remove steps, or remove draws for a grid")
        if not drawn and not 2 <= (table.steps or 0) <= MOST_CASES:
            raise MetError(f"a range in a grid needs steps, from 2 to {MOST_CASES:,}, the limit on cases")
    elif table.given & {"steps", "spacing"}:
        raise MetError("steps and spacing belong to a range; remove them, or give a range")
    elif normal := table.value_normal or table.factor_normal:
        if not drawn:
            raise MetError("a normal distribution is drawn from; add draws to the study, or give a range")
        if not 0.0 < normal.sd < 1e300 or abs(normal.mean) > 1e300:
            raise MetError(f"a mean of {normal.mean:g} with an sd of {normal.sd:g} will not do; give an sd above zero")
    elif not (listed := _listed(table)):
        raise MetError("the list is empty; give at least one number")
    elif len(set(listed)) < len(listed):
        raise MetError("a number is listed twice; keep one")


def _rounded(table: VaryTable, value: float) -> float:
    if not table.is_factor and takes_whole_numbers(table.parameter):
        return float(round(value))
    return float(f"{value:.12g}")  # 0.3, not 0.30000000000000004; and the same from any maths library


def _truncation(normal: NormalTable, limits: tuple[float, float]) -> tuple[float, float]:
    """Return the ends of the distribution: those that the file gives, within those that the parameter can take."""
    low, high = -math.inf if normal.min is None else normal.min, math.inf if normal.max is None else normal.max
    return max(low, limits[0]), min(high, limits[1])


def _share_kept(normal: NormalTable, limits: tuple[float, float]) -> float:
    low, high = map(NormalDist(normal.mean, normal.sd).cdf, _truncation(normal, limits))
    return high - low


def _truncation_notes(table: VaryTable, parameter: Variation) -> list[str]:
    if not (normal := table.value_normal or table.factor_normal):
        return []
    (low, high), kept = _truncation(normal, parameter.limits), _share_kept(normal, parameter.limits)
    if kept < _NOTABLE_CUT:
        raise MetError(f"next to none of the distribution lies from {low:g} to {high:g}; move its mean, min or max")
    cut = 1.0 - kept / _share_kept(normal, (-math.inf, math.inf))
    words = f"{100 * cut:.2g} % of the normal distribution of {parameter.label} is beyond what that can be"
    return [f"{words}, so it is truncated there."] if cut > _NOTABLE_CUT else []


def _along(table: VaryTable, share: float) -> float:
    low, high = table.value_range or table.factor_range or (0.0, 0.0)
    value = low ** (1 - share) * high**share if table.spacing == "log" else low * (1 - share) + high * share
    return _rounded(table, value)


def _levels(table: VaryTable) -> list[float]:
    steps = table.steps or 0
    return _listed(table) or list(dict.fromkeys(_along(table, step / (steps - 1)) for step in range(steps)))


def _draws(table: VaryTable, seed: str, count: int, limits: tuple[float, float]) -> list[float]:
    """Each parameter has a stream of its own, of the one function that Python promises never to change."""
    stream, listed = random.Random(seed), _listed(table)
    shares = (stream.random() for _ in range(count))
    if normal := table.value_normal or table.factor_normal:
        curve, (low, high) = NormalDist(normal.mean, normal.sd), _truncation(normal, limits)
        below, kept = curve.cdf(low), _share_kept(normal, limits)
        quantiles = (min(max(below + share * kept, 1e-16), 1.0 - 1e-16) for share in shares)
        return [_rounded(table, min(max(curve.inv_cdf(each), low), high)) for each in quantiles]
    return [listed[int(share * len(listed))] if listed else _along(table, share) for share in shares]


def _check_numbers(file: StudyFile) -> None:
    """Check the study's numbers and its size, without making a single case."""
    if not 1 <= len(file.vary) <= MOST_PARAMETERS:
        raise MetError(f"it varies {len(file.vary)} parameters; give 1 to {MOST_PARAMETERS} [[vary]] tables")
    for number, table in enumerate(file.vary, 1):
        with within(place(number, table)):
            _check(table, file.draws is not None)
    if file.draws is None and "seed" in file.given:
        raise MetError("a grid has no use for seed; add draws, or remove it")
    if not 0 <= file.seed < 2**63:
        raise MetError(f"seed is {shown(file.seed)}; give a whole number from 0 to 2⁶³ − 1")
    if file.draws is not None and not 1 <= file.draws <= MOST_CASES:
        raise MetError(f"draws is {shown(file.draws)}; give 1 to {MOST_CASES:,}, the limit on cases")
    count = file.draws or math.prod(table.steps or len(_listed(table) or ()) for table in file.vary)
    if count > MOST_CASES:
        raise MetError(f"the grid has {count:,} cases, over the limit of {MOST_CASES:,}; take fewer steps, or draws")


def make_cases(file: StudyFile, parameters: Sequence[Variation]) -> tuple[Case, ...]:
    """Return the cases of a checked study. In a grid the last parameter changes fastest."""
    if file.draws is None:
        return tuple(itertools.product(*map(_levels, file.vary)))
    columns = [
        _draws(table, f"{file.seed}/{number}", file.draws, parameters[number].limits)
        for number, table in enumerate(file.vary)
    ]
    return tuple(zip(*columns, strict=True))


@dataclass(frozen=True)
class Study:
    """A checked study, with the numbers of all its cases."""

    name: str
    description: str
    plan: Plan
    cases: tuple[Case, ...]
    seed: int | None  # None for a grid
    logarithmic: tuple[bool, ...]  # for each parameter
    notes: tuple[str, ...]
    spreads: tuple[str, ...]  # each parameter's numbers, in words
    scenario: Scenario  # as it was read; the plan's has no meshes
    units: Mapping[str, str]  # of the channels that the requirements judge

    def case_scenario(self, number: int) -> Scenario:
        """Return one case, counted from 0, as a scenario to watch."""
        name = f"{self.scenario.name}, case {number + 1} of {self.name}"
        played = replace(self.plan, scenario=self.scenario).scenario_of(self.cases[number])
        return replace(played, name=name, description=f"{self.describe_case(number)}.")

    @property
    def extreme_cases(self) -> set[Case]:
        """Those with the least and the greatest of each parameter."""
        places = range(len(self.plan.parameters))
        return {pick(self.cases, key=itemgetter(place)) for place in places for pick in (min, max)}

    def describe_case(self, number: int) -> str:
        pairs = zip(self.plan.parameters, self.cases[number], strict=True)
        return "; ".join(f"{parameter.title} {parameter.show(value)}" for parameter, value in pairs)

    @cached_property
    def fingerprint(self) -> str:
        """Changes with anything that the results depend on, and not with comments or where the files lie."""
        s = without_paths(self.plan.scenario)
        playing = s.ticks, s.step, s.start, s.gravity, s.commands, s.requirements
        everything = build_name(), model_hash(s.model), playing, self.plan.parameters, self.plan.sampling
        digest = hashlib.sha256(ascii(everything).encode())
        for case in self.cases:  # one long call would hold up the window's thread
            digest.update(ascii(case).encode())
        return digest.hexdigest()

    def describe(self) -> str:
        way = "on a grid" if self.seed is None else f"drawn with seed {self.seed}"
        return f"{len(self.cases):,} case{'s' * (len(self.cases) > 1)} of the scenario {self.plan.scenario.name}, {way}"


def read_study_file(path: Path) -> StudyFile:
    """Check what needs no arm, which is quick: the keys, the numbers and the limit on cases."""
    if toml_kind(path) == "scenario":
        raise MetError(f"{path} is a scenario; a study is another file, which names it and has [[vary]] tables")
    file = read_toml(path, StudyFile, kind="study")
    with within(path):
        _check_numbers(file)
    return file


def describe_spread(table: VaryTable, unit: str) -> str:
    """Return a [[vary]] table's numbers in words."""
    before, after = ("× ", "") if table.is_factor else ("", f"{' ' * (unit[:1] != '°')}{unit}".rstrip())
    if normal := table.value_normal or table.factor_normal:
        ends = "".join(f", {end} {at:g}" for end, at in (("min", normal.min), ("max", normal.max)) if at is not None)
        return f"{before}{normal.mean:g}{after}, normal, sd {normal.sd:g}{ends}"
    if span := table.value_range or table.factor_range:
        steps = f" in {table.steps} steps" if table.steps else ""
        return f"{before}{span[0]:g} to {span[1]:g}{after}{steps}{', log' * (table.spacing == 'log')}"
    listed = _listed(table) or []
    return f"{before}{', '.join(f'{each:g}' for each in listed[:8])}{', …' * (len(listed) > 8)}{after}"


def scenario_path(file: StudyFile, folder: Path) -> Path:
    """Return the scenario of a study that is in ``folder``."""
    path = resolve(file.scenario, folder)
    return path if path.suffix else resolve(demo_or_file(file.scenario), folder)


def read_scenario_of(path: Path) -> Scenario:
    """Return a study's scenario, whatever may be wrong with what it varies."""
    file = read_toml(path, StudyFile, kind="study")
    with within(path):
        return read_scenario(scenario_path(file, path.absolute().parent))


def require_fit_for_study(scenario: Scenario) -> None:
    if scenario.routes:
        raise MetError(f"its scenario routes {scenario.routes[0].spec.joint} to a device; remove the [[route]]s")
    if not scenario.requirements:
        raise MetError("its scenario has no requirement, so the cases could not be compared; add a [[requirement]]")


def read_study(path: Path, *, allow_code: bool = False) -> Study:
    """Runs no code. The cases will run a controller only with ``allow_code``, or if it is allowed already."""
    file = read_study_file(path)
    with within(path):
        scenario = read_scenario(scenario_path(file, path.absolute().parent))
        return make_study(file, scenario, path.stem, allow_code=allow_code)


def make_study(file: StudyFile, scenario: Scenario, default_name: str, *, allow_code: bool = False) -> Study:
    """Check all of a study against its scenario, and make its cases."""
    _check_numbers(file)
    require_fit_for_study(scenario)
    parameters: list[Variation] = []
    notes: list[str] = []
    for number, table in enumerate(file.vary, 1):
        with within(place(number, table)):
            parameter = find_variation(table, scenario)
            for other in parameters:
                shared = {*other.targets, *other.commands} & {*parameter.targets, *parameter.commands}
                if shared and set(other.fields) & set(parameter.fields):
                    raise MetError(f"{other.label} varies it already; keep one")
            notes += _overrides(scenario, parameter) + _truncation_notes(table, parameter)
            parameters.append(parameter)
    binaries, allow_code = binaries_of(scenario), allow_code or all(map(is_allowed, controllers_of(scenario)))
    if any(is_about_contact(each.channel) for each in scenario.requirements):
        require_solid_links(scenario.model)  # a worker is sent only the hulls, and could not tell
    portable = replace(scenario, model=with_hulls(scenario.model), source=ArmSource(scenario.model.name))
    cases = make_cases(file, parameters)
    sampling = Sampling.of(scenario, len(cases))
    blueprint = new_blueprint(scenario.model)
    channels = blueprint.channels
    return Study(
        file.name or default_name,
        file.description,
        Plan(portable, tuple(parameters), allow_code, binaries, sampling),
        cases,
        None if file.draws is None else file.seed,
        tuple(table.spacing == "log" for table in file.vary),
        tuple(notes),
        tuple(describe_spread(table, each.unit) for table, each in zip(file.vary, parameters, strict=True)),
        scenario,
        {each.name: each.unit for each in channels if each.name in sampling.channels},
    )


def _sets(command: Command, parameter: Variation, scenario: Scenario) -> bool:
    if isinstance(command, SetAmplitudes):
        varied = (scenario.commands[place][1] for place in parameter.commands if AMPLITUDE in parameter.fields)
        return any(isinstance(play, PlayMotion) and play.name in command.amplitudes for play in varied)
    if isinstance(command, SetController):  # it leaves its joints' own laws idle
        idle = {f"servo.{gain}" for gains in LAW_GAINS.values() for gain in gains}
        return bool(idle & set(parameter.fields)) and set(parameter.targets) <= set(command.joints)
    return False


def _overrides(scenario: Scenario, parameter: Variation) -> list[str]:
    """A scenario's own command would undo the study's value, and the table would not show it."""
    for tick, command in scenario.commands:
        if _sets(command, parameter, scenario):
            words = command.describe(scenario.model)
            if tick == 0:
                raise MetError(f"the scenario overrides it at once ({words}); remove that, or put it in the model")
            return [f"From {tick * scenario.step:g} s the scenario overrides {parameter.label} ({words})."]
    for tick, command in (scenario.commands[place] for place in parameter.commands):
        if tick and isinstance(command, SetServo | SetEffortLimit | SetParameter):
            how = "multiplies" if parameter.is_factor else "replaces"
            return [f"From {tick * scenario.step:g} s the scenario retunes, and {parameter.label} {how} that too."]
    return []
