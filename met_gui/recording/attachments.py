"""A recording's attachments: the model and the snapshots.

The model is exact TOML, with each mesh as binary glTF so that it shows on any machine. A snapshot is a NumPy archive,
whose parts and fields keep their names.
"""

import hashlib
import io
import json
import re
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from met_gui.engine.snapshot import DELAY_LINES, Layout, Snapshot
from met_gui.errors import MetError
from met_gui.files.unpacked import unpacking_folder
from met_gui.model.estimates import with_estimate_notes
from met_gui.model.geometry import MeshFile, Visual
from met_gui.model.manipulator import Manipulator, with_belief, with_shapes
from met_gui.model.meshes import mesh_paths, read_mesh
from met_gui.model.notes import MeshNote, OverloadNote
from met_gui.model.toml.reader import parse_model_toml
from met_gui.model.toml.writer import model_toml, without_files
from met_gui.recording.layout import MESHES, MODEL, NOMINAL_MODEL, NOTES, SNAPSHOTS, TABLES
from met_gui.recording.migration import migrate_state

# Notes that a model file leaves out, and that reading one does not bring back.
_NOTE_KINDS: dict[type[str], str] = {MeshNote: "mesh", OverloadNote: "overload"}
_MESH_NAME = re.compile(r"[0-9a-f]{32}\.glb")


def _as_gltf(path: Path) -> bytes:
    import trimesh

    scene = trimesh.Scene()
    for number, part in enumerate(read_mesh(path)):
        mesh = trimesh.Trimesh(part.vertices, part.faces, process=False)
        if part.colour:
            rgba = np.rint(np.multiply(part.colour, 255)).astype(np.uint8)
            material = trimesh.visual.material.PBRMaterial(baseColorFactor=rgba)
            mesh.visual = trimesh.visual.TextureVisuals(material=material)
        scene.add_geometry(mesh, geom_name=str(number))
    return bytes(trimesh.exchange.gltf.export_glb(scene, include_normals=False))


def pack_model(model: Manipulator) -> dict[str, bytes]:
    """Return the attachments that hold a model, by name."""
    folder, attachments, renamed = Path(tempfile.gettempdir()).resolve(), {}, {}
    for path in mesh_paths(model):
        try:
            content = _as_gltf(path)
        except MetError:
            name = path.name  # it was a stand-in when recorded, and will be one when replayed
        else:
            name = f"{hashlib.sha256(content).hexdigest()[:32]}.glb"
            attachments[MESHES + name] = content
        renamed[path] = folder / MESHES / name

    def moved(v: Visual) -> Visual:
        return replace(v, shape=replace(v.shape, path=renamed[v.shape.path])) if isinstance(v.shape, MeshFile) else v

    text = model_toml(with_shapes(model, moved), folder, exact=True, estimates=True)
    if model.believed:
        attachments[NOMINAL_MODEL] = model_toml(
            without_files(model.believed), folder, exact=True, estimates=True
        ).encode(errors="replace")
    if derived := [(_NOTE_KINDS[type(note)], note) for note in model.notes if type(note) in _NOTE_KINDS]:
        attachments[NOTES] = json.dumps(derived).encode()
    return {MODEL: text.encode(errors="replace"), **attachments}


def unpack_model(attachments: Mapping[str, bytes]) -> Manipulator:
    folder = unpacking_folder()
    (folder / MESHES).mkdir(parents=True, exist_ok=True)
    for name, content in attachments.items():
        if name.startswith(MESHES) and _MESH_NAME.fullmatch(name.removeprefix(MESHES)) and not (folder / name).exists():
            (folder / name).write_bytes(content)
    kinds = {name: kind for kind, name in _NOTE_KINDS.items()}
    derived = [kinds[name](text) for name, text in json.loads(attachments.get(NOTES, b"[]"))]
    model = with_estimate_notes(parse_model_toml(attachments[MODEL].decode(), folder, "its model")).with_notes(derived)
    if NOMINAL_MODEL not in attachments:
        return model
    return with_belief(model, parse_model_toml(attachments[NOMINAL_MODEL].decode(), folder, "its nominal model"))


def pack_snapshot(snapshot: Snapshot) -> dict[str, bytes]:
    """Return attachments by name. A trajectory's table is apart, so that many snapshots can share it."""
    attachments, table_name = {}, ""
    if snapshot.state.plans["samples"].any() or (len(snapshot.table) and snapshot.state.run["used"].any()):
        table = snapshot.table.astype("<f8").tobytes()
        table_name = f"{TABLES}{hashlib.sha256(table).hexdigest()[:32]}.f64"
        attachments[table_name] = table
    archive = io.BytesIO()
    run = snapshot.state.run[0]
    parts = dict(snapshot.parts if run["used"] else snapshot.state._asdict())
    parts.pop(DELAY_LINES, None)
    if run["delayed"]:
        parts[DELAY_LINES] = snapshot.parts[DELAY_LINES]
    np.savez_compressed(archive, table=np.array(table_name), allow_pickle=False, **parts)
    return {**attachments, f"{SNAPSHOTS}{snapshot.tick}.npz": archive.getvalue()}


def unpack_snapshot(attachments: Mapping[str, bytes], tick: int, model: Manipulator, stored_format: int) -> Snapshot:
    with np.load(io.BytesIO(attachments[f"{SNAPSHOTS}{tick}.npz"]), allow_pickle=False) as archive:
        parts = {name: archive[name] for name in archive if name != "table"}
        table_name = str(archive["table"])
    migrate_state(parts, model, stored_format)
    buffer, layout = Layout.gather(parts)
    layout.state(buffer)  # fails here if a part is missing
    return Snapshot(buffer, layout, np.frombuffer(attachments[table_name] if table_name else b"", "<f8").astype(float))
