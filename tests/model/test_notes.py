"""Notes are told apart by their types, never by their words."""

from dataclasses import replace

import met_gui
from met_gui.model.loading import read_model
from met_gui.model.notes import DoubtNote, EstimateNote, MeshNote, OverloadNote
from met_gui.model.toml.writer import write_model_toml
from met_gui.recording.attachments import pack_model, unpack_model

TROUBLED = """format = 1
notes = ["Mine: a stand-in shape is drawn, so it may sag or stall."]
[[link]]
name = "base"
[[link]]
name = "rod"
mass = 10
com = [1, 0, 0]
inertia = { xx = 1, yy = 1, zz = 9 }
visual = [{ shape = "mesh", file = "absent.stl" }]
[[joint]]
name = "pivot"
parent = "base"
child = "rod"
axis = [0, 1, 0]
effort_limit = 1
"""


def troubled(folder):
    (folder / "arm.toml").write_text(TROUBLED)
    return met_gui.load(folder / "arm.toml")._model


def test_a_saved_model_keeps_the_users_notes_and_none_whose_cause_is_gone(tmp_path):
    model = troubled(tmp_path)
    assert {type(note) for note in model.notes} == {str, MeshNote, EstimateNote, OverloadNote, DoubtNote}
    repaired = replace(model.links[1], inertia=(1, 1, 1, 0, 0, 0), visuals=())
    write_model_toml(replace(model, links=(model.links[0], repaired)), tmp_path / "saved.toml")
    notes = read_model(tmp_path / "saved.toml").notes
    assert notes == tuple(note for note in model.notes if type(note) is str)
    assert notes[0].startswith("Mine")


def test_a_recording_keeps_every_note_with_its_type(tmp_path):
    model = troubled(tmp_path)
    recorded = unpack_model(pack_model(model))
    assert [(type(note), note) for note in recorded.notes] == [(type(note), note) for note in model.notes]
