"""An error keeps its code and its remedy wherever it goes."""

import pickle

import pytest

import met_gui
from met_gui.errors import ErrorCode, MetError, unknown_name, within
from met_gui.model.loading import read_model

LINKS = 'format = 1\n[[link]]\nname = "a"\n[[link]]\nname = "b"\n[[joint]]\nname = "j"\nchild = "b"\n'


def refusal(path):
    with pytest.raises(MetError) as raised:
        read_model(path)
    return raised.value


@pytest.mark.parametrize("error", [unknown_name("joint", "x", ["a; b"]), MetError("stopped", ErrorCode.STOPPED)])
def test_wrapping_and_pickling_keep_the_code_and_the_remedy(error):
    with pytest.raises(MetError) as raised, within("one; two.toml"):
        raise error
    sent = pickle.loads(pickle.dumps(raised.value))
    assert (str(sent), sent.code, sent.remedy) == (f"one; two.toml: {error}", error.code, error.remedy)
    assert sent.remedy in ("choose from a; b", "")
    assert sent.cause == f"one; two.toml: {error.cause}"


@pytest.mark.parametrize(
    ("rest", "code", "remedy"),
    [
        ('parent = "a"\naxes = 1', ErrorCode.UNKNOWN_NAME, "did you mean 'axis'?"),
        ('parent = "c"', ErrorCode.UNKNOWN_NAME, "choose from a, b"),
        ('parent = "a"\nbrake_effort = -1', ErrorCode.OUT_OF_RANGE, "give zero or more"),
    ],
)
def test_a_mistake_deep_in_a_file_keeps_them(tmp_path, rest, code, remedy):
    (tmp_path / "arm.toml").write_text(LINKS + rest)
    error = refusal(tmp_path / "arm.toml")
    assert (error.code, error.remedy) == (code, remedy)


@pytest.mark.parametrize(
    ("include", "code", "remedy"),
    [
        ("$(find absent_package)/part.xacro", ErrorCode.PACKAGE_MISSING, "pick the package's folder"),
        ("absent.xacro", ErrorCode.INVALID, "put it at"),
    ],
)
def test_the_xacro_process_sends_them_back(tmp_path, include, code, remedy):
    text = f'<robot xmlns:xacro="http://www.ros.org/wiki/xacro"><xacro:include filename="{include}"/></robot>'
    (tmp_path / "arm.xacro").write_text(text)
    error = refusal(tmp_path / "arm.xacro")
    assert error.code is code
    assert error.remedy.startswith(remedy)


def test_a_file_in_the_way_has_its_own_code(tmp_path):
    (tmp_path / "arm.toml").touch()
    with pytest.raises(MetError) as raised:
        met_gui.load("planar3").save(tmp_path / "arm.toml")
    assert raised.value.code is ErrorCode.FILE_EXISTS
