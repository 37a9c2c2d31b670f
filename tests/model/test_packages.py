import os

import pytest

from met_gui.model.loading import read_model
from met_gui.model.meshes import mesh_paths
from support.urdf_files import showing, write

ROD = "package://kit/meshes/rod.stl"


@pytest.fixture
def source(tmp_path, monkeypatch):
    """A workspace's source folder, too deep for the search to reach other tests' folders."""
    monkeypatch.delenv("ROS_PACKAGE_PATH", raising=False)
    monkeypatch.delenv("AMENT_PREFIX_PATH", raising=False)
    return tmp_path / "home/user/my work/src"


def found(model, reference, **options):
    arm = read_model(write(model, showing(reference)), **options)
    return mesh_paths(arm)[0], arm.notes


def manifest(folder, name):
    write(folder / "package.xml", f'<package format="3"><name> {name} </name><author><name>A</name></author></package>')


@pytest.mark.parametrize(
    "reference",
    [
        "package://kit/meshes/upper arm.stl",
        "package://kit/meshes/upper%20arm.stl",
        "package:///kit/meshes/upper arm.stl",
        "package://Kit/Meshes/Upper Arm.STL",
        r"package://kit\meshes\upper arm.stl",
        "model://kit/meshes/upper arm.stl",
        "../meshes/upper arm.stl",
        r"..\meshes\upper arm.STL",
        "file://../meshes/upper arm.stl",
        "{path}",
        "file://{path}",
        "file:///{path}",
        "{uri}",
    ],
)
def test_each_spelling_finds_the_mesh(source, reference):
    mesh = write(source / "kit/meshes/upper arm.stl")
    assert found(source / "kit/urdf/arm.urdf", reference.format(path=mesh, uri=mesh.as_uri())) == (mesh, ())


@pytest.mark.parametrize("model", ["kit-main/urdf/arm.urdf", "other/urdf/arm.urdf", "arm.urdf"])
def test_a_package_is_known_by_its_manifest(source, model):
    manifest(source / "kit-main", "kit")
    write(source / "broken/package.xml", "<package")
    mesh = write(source / "kit-main/meshes/rod.stl")
    assert found(source / model, ROD) == (mesh, ())


def test_a_package_in_a_neighbouring_repository_is_found(source):
    mesh = write(source / "vendor/kit/meshes/rod.stl")
    assert found(source / "cell/cell_description/urdf/arm.urdf", ROD) == (mesh, ())


def test_a_folder_with_the_name_but_not_the_file_is_passed_over(source):
    mesh = write(source / "kit/meshes/rod.stl")
    assert found(source / "kit/kit/arm.urdf", ROD) == (mesh, ())


@pytest.mark.parametrize(("variable", "below"), [("ROS_PACKAGE_PATH", "stack"), ("AMENT_PREFIX_PATH", "share")])
def test_the_environment_is_searched_anew_for_each_load(source, tmp_path, monkeypatch, variable, below):
    mesh = write(tmp_path / "ros" / below / "kit/meshes/rod.stl")
    assert found(source / "arm.urdf", ROD)[0] != mesh
    monkeypatch.setenv(variable, os.pathsep.join([str(tmp_path / "absent"), "", str(tmp_path / "ros")]))
    assert found(source / "arm.urdf", ROD) == (mesh, ())


@pytest.mark.parametrize("picked", ["downloads", "downloads/kit"])
def test_a_picked_folder_comes_first(source, tmp_path, picked):
    write(source / "kit/meshes/rod.stl")
    mesh = write(tmp_path / "downloads/kit/meshes/rod.stl")
    assert found(source / "kit/arm.urdf", ROD, packages=[tmp_path / picked]) == (mesh, ())


@pytest.mark.parametrize(
    "reference", [ROD, "meshes/rod.stl", "file:///home/author/kit/meshes/rod.stl", r"C:\Users\author\meshes\rod.stl"]
)
def test_a_moved_mesh_is_found_with_a_note(source, reference):
    mesh = write(source / "renamed/meshes/rod.stl")
    path, (note,) = found(source / "renamed/urdf/arm.urdf", reference)
    assert path == mesh
    assert str(source / "renamed") in note


def test_a_missing_mesh_keeps_the_likeliest_path(source):
    path, (note,) = found(source / "kit/urdf/arm.urdf", ROD)
    assert path == source / "kit/meshes/rod.stl"
    assert "rod.stl" in note
    assert "stand-in" in note


def test_a_web_address_means_a_copy_beside_the_model(source):
    mesh = write(source / "rod.stl")
    assert found(source / "arm.urdf", "https://meshes.invalid/kit/rod.stl") == (mesh, ())


def test_a_package_whose_files_sit_under_description_until_it_is_installed(tmp_path):
    write(tmp_path / "maker/package.xml", "<package><name>maker_arm</name></package>")
    mesh = write(tmp_path / "maker/description/meshes/rod.stl")
    path = write(tmp_path / "maker/description/urdf/arm.urdf", showing("package://maker_arm/meshes/rod.stl"))
    assert mesh_paths(read_model(path)) == [mesh]
