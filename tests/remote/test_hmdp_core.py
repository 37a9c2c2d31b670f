"""The protocol without an arm. Figures marked as the original's were observed by running SimSpark's HMDP 0.3
(BerlinUnited/SimSpark-SPL at 825634c)."""

import copy
import json
import os
import random
from pathlib import Path

import pytest

from met_gui.errors import MetError
from met_gui.remote import wire
from met_gui.remote.core import Core
from met_gui.remote.dialogue import Dialogue
from met_gui.remote.framing import LineReader, MessageReader, atoms, frame, frame_reply

SINE = ["PN0103000014000001", "PS0100+00000000+00+20000000+0a+00000000+00X", "PP01", ">S01"]
FADE = ["PN0303000014000001", "PS0300+32000000+09X", "PY030000001400000028000000500000007800000000+20000000+00", ">S01"]


class Device:
    """22 ideal servos: each is where it was last sent."""

    def __init__(self):
        self.core = Core([f"servo{k}" for k in range(22)])
        self.dialogue = Dialogue(self.core)

    def cycle(self, *lines):
        self.core.measured = list(self.core.targets)
        words = "".join(map(self.dialogue.receive, lines)).split()
        self.core.cycle()
        return words

    def state(self):
        return copy.deepcopy({name: value for name, value in vars(self.core).items() if name != "measured"})


def quiet_device(*lines):
    device = Device()
    for line in (">EOF", *lines):
        device.cycle(line)
    return device


def sums(lines, times, servo=0):
    device, found = quiet_device(*lines), {}
    while device.core.time < max(times):
        device.cycle()
        found[device.core.time] = device.core.sums[servo]
    return [found[time] for time in times]


@pytest.fixture(scope="module")
def cases():
    path = Path(os.environ.get("MET_HMDP_CASES") or Path(__file__).parents[3] / "shared/facts/hmdp_cases.json")
    if not path.is_file():
        pytest.skip("set MET_HMDP_CASES to the cases recorded from the original")
    return {case["name"]: case["cycles"] for case in json.loads(path.read_text())["cases"]}


def replay(cycles, corrected=lambda number, cycle: {}):
    device = Device()
    for number, recorded in enumerate(cycles):
        expected = recorded | corrected(number, recorded)
        assert device.cycle(*expected["send"]) == expected["replies"], number
        assert device.core.time == expected["time"], number
        assert device.core.targets[:3] == pytest.approx(expected["targets"], abs=3), number
        assert device.core.sums[:3] == pytest.approx(expected["computed"], abs=3), number


@pytest.mark.parametrize("name", ["constant", "sine_cosine", "pu_fade"])
def test_it_matches_the_original(cases, name):
    replay(cases[name])


def test_base_commands_match_but_for_limits_and_raw_bytes(cases):
    sent = [cycle["send"] for cycle in cases["base_commands"]]
    limited, raw = sent.index([">P010c00"]), sent.index([">$0100"])

    def corrected(number, cycle):
        changes = {}
        if number >= limited:
            changes |= {
                "targets": [2048, 0x900, 2048],
                "replies": [w.replace("0c00", "0900") for w in cycle["replies"]],
            }
        return changes | {"time": 106} | ({"replies": []} if number == raw else {}) if number >= raw else changes

    replay(cases["base_commands"], corrected)


def test_checksums_match_but_a_wrong_one_does_not_run(cases):
    def corrected(number, cycle):
        replies = [word.replace("!0a00", "!0900") for word in cycle["replies"]]
        return {"targets": [0x900, *cycle["targets"][1:]], "replies": replies} if number >= 2 else {}

    replay(cases["checksum_continuation"], corrected)


def test_both_lines_of_a_cycle_run(cases):
    replay(cases["bug_two_per_cycle"], lambda number, _: {"targets": [2304, 2304, 2048]} if number in (1, 2) else {})


def test_fades_are_straight_whatever_their_exponents(cases):
    def computed(time):
        share = min(max((time - 10) / 40, 0), 1)
        return [100 + 300 * share, 100 - 100 * share, 100 - 100 * share]

    def corrected(_, cycle):
        time = cycle["time"]
        if time < 10:
            return {}
        assert cycle["computed"][2] == pytest.approx(computed(time)[2], abs=3)  # the servo that the bug spares
        return {"computed": computed(time), "targets": [2048 + value for value in computed(time - 2)]}

    replay(cases["bug_fade_exponent"], corrected)


def test_large_and_tiny_numbers_are_exact(cases):
    def corrected(_, cycle):
        time = cycle["time"]
        return {"computed": [576, 500, 500]} | ({"targets": [2624, 2548, 2548]} if time > 2 else {}) if time else {}

    replay(cases["bug_number_range"], corrected)


def test_the_originals_worked_figures():
    assert sums(SINE, [10, 24, 50, 70, 100]) == pytest.approx([-300, -510, 0, 486, 0], abs=1)
    assert sums(FADE, [20, 30, 40, 80, 90, 100, 120]) == [0, 100, 200, 200, 150, 100, 0]
    reals = {"+00000000+00": 0, "+40000000+00": 1, "+20000000+01": 1, "+20000000-01": 0.25, "-32600000+07": -100.75}
    assert {text: wire.read_real(text) for text in reals} == reals
    assert [wire.write_coefficient(value) for value in (400, 512, 0.009)] == [
        "+32000000+09",
        "+20000000+0a",
        "+00000000+00",
    ]
    assert wire.write_amplitude(0.25) == "+10000000+00"
    assert frame("(HMDP <T)") == b"\0\0\0\x09(HMDP <T)"
    assert frame_reply(quiet_device().dialogue.receive("<T"))[4:] == b"(hmdp !00000000 )(hmdp inc: )(hmdp 00000001 )"
    assert Device().cycle(">P000900CS4") == ["#", "HMDP", "0.3", ">P000900CS4", "*"]


def test_the_originals_other_bugs_are_mended():
    late = [*SINE[:2], "PU01000000000000000000000064+40000000+00", ">S01"]  # the offset is still to come
    assert sums(late, [10, 70]) == pytest.approx([-301, 487], abs=1)
    assert quiet_device("PS0000+32000000+09").core.patterns[0].rows == {0: (400.0, *[0.0] * 10)}
    assert sums([">M0007000900", *SINE], [24]) == pytest.approx([-511], abs=1)
    device = quiet_device(">M0007000900", *SINE)
    assert {device.cycle() or device.core.targets[0] for _ in range(60)} <= set(range(0x700, 0x901))
    assert quiet_device(">P000A00").core.targets[0] == 0xA00


def test_positions_beyond_the_protocol_are_reported_at_its_ends():
    device = quiet_device()
    device.core.targets[:2] = -500, 70_000
    assert device.cycle("<R00", "<R01") == ["!0000", "!ffff"]


@pytest.mark.parametrize(
    "line",
    [
        *["PN4303000014000001", "PN0103000014000000", "PN0102000014000001", "PN010d", "PN0105000014000001", "PP43"],
        *["PN0103ffffff000001", "PS0116+32000000+09X", "PS0100" + "+32000000+09" * 12, "PS0100+3200", "PS01", "P"],
        *["PI01000b+32000000+09", "PI010000+32000000+ff", ">P160800", ">P00080", ">P0008000", ">P00g800", ">S03"],
        *[
            ">M0009000700",
            "<P16",
            "<N16",
            "?S05",
            "TS0000000000000000ffffffff",
            "@T",
            ">P000900CS0",
            ">$01" + "0" * 194,
        ],
    ],
)
def test_a_bad_line_is_refused_and_changes_nothing(line):
    device = quiet_device(*SINE, ">S00")
    before = device.state()
    assert device.cycle(line)[0] == "E"
    assert device.state() == before


def test_a_continued_line_is_refused_whole_if_a_part_is():
    device = quiet_device()
    assert device.cycle(">P01&CS0", ">P000900")[:2] == ["E", "E"]
    assert [device.cycle("0" * 100 + "&")[0] for _ in range(3)] == ["add", "E", "E"]
    assert device.cycle(">P000900")[0] == "E"
    assert device.core.targets[:2] == [2048, 2048]
    assert device.cycle(">P01&", "0700", "<R01") == ["add", "line", "!0700"]


@pytest.mark.parametrize("seed", range(4))
def test_damaged_lines_run_or_change_nothing(seed):
    rng, device, refused = random.Random(seed), Device(), 0
    good = [*SINE, *FADE, "<Pv", "<Nv", ">M0107000900", "?S01", "TS000000640000000000000002", "PI010003-32600000+07"]
    for _ in range(600):
        line = list(rng.choice(good))
        for _ in range(rng.randrange(3)):
            at = rng.randrange(len(line) + 1)
            line[at : at + rng.randrange(2)] = rng.choice(
                ["", "0", "f", "-", "X", "&", "CS", "(", "\xff", "\n", "f" * 200]
            )
        before = device.state()
        reply = device.dialogue.receive("".join(line))
        assert atoms("hmdp", frame_reply(reply)[4:].decode("ascii")) == reply.split()
        if device.dialogue.problem:
            refused += 1
            assert device.state() == before
        device.cycle()
    assert 100 < refused < 500


@pytest.mark.parametrize("seed", range(4))
def test_reals_and_streams_survive_any_cutting(seed):
    rng = random.Random(seed)
    values = [rng.choice([-1, 1]) * 10 ** rng.uniform(-2, 7) for _ in range(200)]
    lines = [wire.write_coefficient(value) for value in values]
    assert [wire.read_real(line) for line in lines] == pytest.approx(values, rel=2e-9)
    ended = "".join(line + rng.choice(["\r", "\n", "\r\n"]) for line in lines).encode()
    for reader, stream in ((MessageReader(), b"".join(map(frame, lines))), (LineReader(), ended)):
        cuts = [0, *sorted(rng.sample(range(len(stream)), 300)), len(stream)]
        assert [piece for k in range(len(cuts) - 1) for piece in reader.feed(stream[cuts[k] : cuts[k + 1]])] == lines


def test_a_huge_length_prefix_is_refused_at_once():
    with pytest.raises(MetError, match="length prefix"):
        MessageReader().feed(b"\xff\xff\xff\xff")
