import difflib
import random
import tomllib

import pytest

from met_gui.errors import MetError
from met_gui.files.toml_document import TomlDocument, plain
from met_gui.files.toml_merge import merged_text
from met_gui.model.loading import model_path
from met_gui.model.toml.reader import parse_model_toml

TEXT = """# My lever.
format = 1

# The hinge.
[[joint]]
name = "hinge"  # on the wall
parent = "base"
child = "bar"
modified_dh = { a = 0.50, alpha_deg = 90 }

# The links.
[[link]]
name = "base"

[[link]]
name = "bar"
mass = 2.0  # weighed
visual = [
    { shape = "mesh", file = "bar.stl" },  # from CAD
]
"""


@pytest.fixture
def document(tmp_path):
    (tmp_path / "lever.toml").write_text(TEXT)
    return TomlDocument.open(tmp_path / "lever.toml", parse_model_toml, kind="model")


def test_a_save_changes_only_what_was_edited(document):
    document.set(("link", "bar", "mass"), 3.5)
    document.set(("joint", "hinge", "gearbox", "ratio"), 101)
    document.set(("joint", 0, "modified_dh", "alpha_deg"), -90)
    document.append(("frame",), {"name": "tip", "link": "bar", "xyz": (1, 0, 0)})
    assert (document.dirty, document.value.links[1].mass) == (True, 3.5)
    document.save()
    wanted = TEXT.replace("2.0", "3.5").replace("= 90 }\n", "= -90 }\ngearbox = { ratio = 101 }\n")
    assert document.path.read_text() == wanted + '\n[[frame]]\nname = "tip"\nlink = "bar"\nxyz = [1, 0, 0]\n'
    assert not document.dirty


def test_a_refused_edit_changes_nothing_and_a_drag_is_one_step(document):
    with pytest.raises(MetError, match=r"^link 'bar'.*mass"):
        document.set(("link", "bar", "mass"), -1)
    assert (document.dirty, document.undo_title) == (False, "")
    for mass in (3, 4):
        document.set(("link", "bar", "mass"), mass, gesture=document)
    document.undo()
    assert not document.dirty
    document.redo()
    assert document.value.mass == 4


def test_others_changes_and_bundled_files_are_not_overwritten(document):
    document.path.write_text(TEXT + "# theirs\n")
    with pytest.raises(MetError, match="changed on disk"):
        document.save()
    assert document.path.read_text().endswith("# theirs\n")
    with pytest.raises(MetError, match="part of MET"):
        TomlDocument.open(model_path("pendulum"), parse_model_toml, kind="model").save()


def test_paths_follow_a_save_into_another_folder(document, tmp_path):
    (tmp_path / "copies").mkdir()
    document.set(("name",), "Copy")
    document.save(tmp_path / "copies" / "copy.toml")
    assert '"../bar.stl" },  # from CAD' in document.path.read_text()
    document.undo()
    document.set(("name",), "Again")
    assert document.value.links[1].visuals[0].shape.path == tmp_path.resolve() / "bar.stl"


def test_a_renamed_key_keeps_its_line():
    text = "format = 1\n[pose.home]\na_deg = 1.50  # level\nb_deg = 2\n"
    assert merged_text(text, tomllib.loads(renamed := text.replace("a_deg", "c_deg"))) == renamed


def test_a_broken_tree_hides_no_other_problem(tmp_path):
    with pytest.raises(MetError, match=r"2 problems.*'bse'.*mass is -2"):
        parse_model_toml(TEXT.replace('parent = "base"', 'parent = "bse"').replace("2.0", "-2"), tmp_path, "lever")


def tables_in(node):
    if isinstance(node, dict):
        yield node
    for member in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from tables_in(member)


def damage(data, rng):
    table = rng.choice(list(tables_in(data)))
    key = rng.choice([*table, "new", "odd.key"])
    if isinstance(old := table.get(key), list) and old and isinstance(old[0], dict) and rng.random() < 0.8:
        old.insert(rng.randrange(len(old) + 1), {"name": "x", "a": {"b": 1}}) if rng.random() < 0.5 else old.pop()
    else:
        table[key] = rng.choice([None, 1.5, "a # b", [1, 2], {"k": 1}, [{"k": {"j": 2}}], {"p": {"q": 1}}])


@pytest.mark.parametrize("name", ["pendulum", "slider_crank"])
def test_any_edits_read_back(name):
    text, rng = model_path(name).read_text("utf-8"), random.Random(1)
    for _ in range(8):
        data = tomllib.loads(text)
        for _ in range(4):
            damage(data, rng)
        assert tomllib.loads(merged_text(text, plain(data))) == plain(data)
    added = merged_text(text, tomllib.loads(text) | {"added": 1})
    assert [line for line in difflib.ndiff(text.splitlines(), added.splitlines()) if line[0] != " "] == ["+ added = 1"]
