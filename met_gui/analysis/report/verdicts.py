"""The requirements of a run, read back from the sentences in its events."""

import math
import re
from dataclasses import dataclass

from met_gui.simulation.run import Run

# The reverse of Requirement.describe.
_SENTENCE = re.compile(
    r"(?:(?P<name>.*): )?(?P<measure>peak|RMS|final|min|max|mean) of (?P<channel>.+) "
    r"(?:from (?P<start>[\d.e+-]+) to|at) (?P<end>[\d.e+-]+) s (?P<demand>at (?:least|most) .*)",
    re.DOTALL,
)
_BOUND = re.compile(r"at (least|most) (-?[\d.]+(?:e[+-]\d+)?)")
_LONGEST_PARSED = 2000  # characters


@dataclass(frozen=True, slots=True)
class Judgement:
    passed: bool
    name: str
    demand: str
    found: str
    channel: str = ""  # empty if the sentence is not one that this version writes
    interval: tuple[float, float] = (0.0, 0.0)  # [s]
    bounds: tuple[float, ...] = ()  # that the channel's own curve can be held against, in the demand's unit
    in_degrees: bool = False


def _judgement(text: str, run: Run) -> Judgement:
    verdict, _, rest = text.partition("  ")
    sentence, _, found = rest.rpartition("; ")
    passed, found = verdict == "PASSED", found.removeprefix("it is ")
    parts = _SENTENCE.fullmatch(sentence) if len(sentence) < _LONGEST_PARSED else None
    if not parts or parts["channel"] not in run:
        return Judgement(passed, "", sentence or text, found)
    bounds = [float(number) for _, number in _BOUND.findall(parts["demand"])]
    if parts["measure"] == "peak":
        bounds += [-bound for bound in bounds]
    return Judgement(
        passed,
        parts["name"] or "",
        sentence[parts.start("measure") :],
        found,
        parts["channel"],
        (float(parts["start"] or parts["end"]), float(parts["end"])),
        () if parts["measure"] in ("RMS", "mean") else tuple(filter(math.isfinite, bounds)),
        "°" in parts["demand"],
    )


def find_judgements(run: Run) -> list[Judgement]:
    return [_judgement(event.text, run) for event in run.events if event.kind == "requirement"]
