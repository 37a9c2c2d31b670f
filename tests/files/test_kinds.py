import pytest

from met_gui.files.kinds import toml_kind
from support.runs import SAMPLES

KINDS = {"motion": "motion", "model": "model", "study": "study", "gains": "gain sets", "scenario": "scenario"}


@pytest.mark.parametrize("path", sorted(SAMPLES.glob("*.toml")), ids=lambda path: path.stem)
def test_each_sample_is_told_for_what_it_is(path):
    assert toml_kind(path) == KINDS.get(path.stem.split("_")[0], "device profile")


def test_other_files_have_no_kind():
    assert toml_kind(SAMPLES / "trajectory_v1.csv") is None
    assert toml_kind(SAMPLES / "missing.toml") is None
