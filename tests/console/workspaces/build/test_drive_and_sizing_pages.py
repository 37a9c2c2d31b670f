import math
import tomllib
from pathlib import Path

import pytest

from met_gui.console.runs.documents import ModelDocument
from met_gui.console.workspaces.build.drive_sheet import DataSheets
from met_gui.files.toml_document import get_at
from met_gui.model.editing.drive_tables import table_keys
from met_gui.model.estimates import estimated
from met_gui.model.toml.reader import parse_model_toml
from support.console_user import choose, click, press, start_typing, type_into

SAMPLES = Path(__file__).parents[3] / "samples"
ARM = """format = 1
tool = "tip"
frame = [{ name = "tip", link = "fore", xyz = [0.4, 0, 0] }]
link = [{ name = "base" }, { name = "upper", mass = 3, com = [0.25, 0, 0] }, { name = "fore", mass = 2, com = [0.2, 0, 0] }]
joint = [
    { name = "shoulder", parent = "base", child = "upper", axis = [0, 1, 0], effort_limit = 60, gearbox = { ratio = -2 } },
    { name = "elbow", parent = "upper", child = "fore", xyz = [0.5, 0, 0], axis = [0, 1, 0] },
]
"""  # noqa: E501


class Sheet:
    """A document and its data sheets, without a window."""

    def __init__(self, text):
        self.document = ModelDocument(text, SAMPLES / "arm.toml", parse_model_toml, kind="model")
        self.opened = self.document.value

    @property
    def sheets(self):
        return DataSheets(self.document.value, self.document.value, self.opened)

    def fields(self, joint):
        return {each.title: each for fields in self.sheets.sections(joint).values() for each in fields}

    def enter(self, joint, title, value, unit=None):
        field = self.fields(joint)[title]
        value = value / dict(field.units)[unit] if unit else value
        with self.document.edit(title) as data:
            field.put(get_at(data, table_keys(self.document.value, joint)), value, data)
        return self.sheets.model.joint(joint).drive


def test_a_sheets_units_are_converted():
    enter = Sheet(ARM).enter
    enter("elbow", "Ratio", 100)
    assert enter("elbow", "Rotor inertia", 1.1, "kg·cm²").motor.inertia == pytest.approx(1.1e-4)
    assert enter("elbow", "Rotor inertia", 1, "oz·in·s²").motor.inertia == pytest.approx(7.0616e-3, rel=1e-4)
    assert enter("elbow", "Torque constant", 10.472, "V/krpm").motor.torque_constant == pytest.approx(0.1, rel=1e-4)
    assert enter("elbow", "Viscous friction", 10.472, "mN·m/krpm").motor.viscous == pytest.approx(1e-4, rel=1e-4)
    assert enter("elbow", "Stiffness", 1, "N·m/arcmin").gearbox.stiffness == pytest.approx(3437.75)
    assert enter("elbow", "Backlash", 3, "arcmin").gearbox.backlash == pytest.approx(math.radians(0.05))
    assert enter("elbow", "Rate limit", 3000, "motor rpm").rate_limit == pytest.approx(math.pi)
    assert enter("elbow", "Resolution", 17).servo.encoder_step == pytest.approx(math.tau / 2**17 / 100)
    assert enter("elbow", "or", 4000).servo.encoder_step == pytest.approx(math.tau / 4000 / 100)
    assert enter("elbow", "Encoder on", "joint").servo.encoder_step == pytest.approx(math.tau / 4000)


def test_a_ratio_does_not_multiply_the_friction_and_inertia_that_a_file_gave_for_the_whole_joint():
    enter = Sheet(ARM.replace("0] },\n]", "0], motor = { inertia = 0.1, viscous = 0.5, coulomb = [2, 3] } },\n]")).enter
    motor = enter("elbow", "Ratio", 10).motor
    assert (motor.inertia, motor.viscous, *motor.coulomb) == pytest.approx((1e-3, 5e-3, 0.2, 0.3))
    enter("elbow", "Rotor inertia", 1.1e-4)
    motor = enter("elbow", "Ratio", -100).motor
    assert (motor.inertia, motor.viscous, *motor.coulomb) == pytest.approx((1.1e-4, 5e-5, 0.02, 0.03))


def test_a_preset_converts_given_gains_and_leaves_estimates_as_estimates():
    sheet = Sheet(ARM)
    assert "position_gain" in estimated(sheet.enter("elbow", "Preset", "odrive"))
    assert sheet.document.get(("joint", "elbow", "servo")) == {"preset": "odrive"}
    assert sheet.enter("elbow", "vel_gain", math.tau).servo.rate_gain == pytest.approx(1.0)

    for gain, value in {"kp": 400.0, "ki": 0.0, "kd": 40.0}.items():
        sheet.enter("shoulder", gain, value)
    servo = sheet.enter("shoulder", "Law", "cascade").servo
    assert (servo.position_gain, servo.rate_gain) == pytest.approx((10.0, 40.0))
    sheet.enter("shoulder", "Sample rate", 500)
    assert sheet.enter("shoulder", "Preset", "ros2_control").servo.sample_hz == 500


@pytest.mark.parametrize("sample", ["model_drives.toml", "model_space_v1.toml"])
def test_entering_what_a_field_shows_changes_nothing(sample):
    """Slides, presets, gains in a drive's units, and the freedoms of one joint."""
    sheet = Sheet((SAMPLES / sample).read_text("utf-8").replace("estimated =", "# "))
    sheets = sheet.sheets
    for joint in sheets.joints:
        keys = table_keys(sheet.document.value, joint.name)
        with sheet.document.edit("All") as data:
            for field in sheet.fields(joint.name).values():
                if not field.choices and field.value_in(table := get_at(data, keys, {})) is not None:
                    field.put(table, field.default, data)
    for old, new in zip(sheets.joints, sheet.sheets.joints, strict=True):
        for part in ("motor", "gearbox", "servo"):
            before, after = getattr(old.drive, part), getattr(new.drive, part)
            for name in before.__slots__:
                was, now = getattr(before, name), getattr(after, name)
                assert now == (pytest.approx(was) if isinstance(was, float) else was)


def test_a_stand_in_that_the_release_saved_goes_with_the_first_edit():
    sheet = Sheet((SAMPLES / "model_saved_estimates_v1.toml").read_text("utf-8"))
    assert sheet.fields("elbow")["Rotor inertia"].value_in(sheet.document.get(("joint", "elbow"))) is None
    drive = sheet.enter("elbow", "Ratio", 101)
    assert (101**2 * drive.motor.inertia, drive.servo.kp) == pytest.approx((0.092, 2000))
    assert "notes" not in sheet.document.data


def test_a_stand_in_that_the_release_saved_does_not_become_data_when_a_mass_changes_first():
    sheet = Sheet((SAMPLES / "model_saved_estimates_v1.toml").read_text("utf-8"))
    for link in sheet.document.value.links[1:]:
        sheet.document.set(("link", link.name, "mass"), 2 * link.mass)
    assert sheet.sheets.stand_ins == [joint.name for joint in sheet.sheets.joints]


def test_a_data_sheet_is_entered_copied_sized_saved_and_run(open_console, qtbot, tmp_path):
    (path := tmp_path / "arm.toml").write_text(ARM, "utf-8")
    console = open_console(str(path), "Build")
    panel = console.workspaces.panel("Build")
    page, editor = panel.page("Drive"), panel.editor
    choose(page.joint, "elbow")
    rows = {name: each for form in page.forms.values() for name, each in form.rows.items()}
    rotor = rows["motor.inertia"]
    assert rotor.entries[0].placeholderText() == "≈ 0.016"
    assert page.figures.rows[""][0] == "≈0.016 kg·m²"
    click(page.remove)
    assert page.figures.rows[""][0] == "0 kg·m²"

    type_into(rows["motor.current_limit"].entries[0], "12")
    assert "torque_constant" in rows["motor.current_limit"].refusal.text()
    type_into(efficiency := rows["gearbox.efficiency"].entries[0], "140")
    assert "cannot be 140; choose 1 to 100 %" in rows["gearbox.efficiency"].refusal.text()
    type_into(efficiency, "100")
    choose(rotor.units, "g·cm²")
    for name, text in {"gearbox.ratio": "101", "motor.inertia": "1100", "motor.torque_constant": "0.125"}.items():
        type_into(rows[name].entries[0], text)
    assert not rows["motor.current_limit"].refusal.text()
    assert editor.model.joint("elbow").drive.motor.current_limit == 12
    type_into(rows["motor.current_limit"].entries[0], "1")
    start_typing(rows["motor.current_limit"].entries[0], "12")
    page.targets.aboutToShow.emit()
    page.targets.actions()[0].trigger()
    assert page.figures.rows[""][:3] == ["1.122 kg·m²", "0.08 kg·m²", "151.5 N·m (current)"]

    sizing, pose = panel.page("Sizing"), dict(editor.pose)
    type_into(sizing.mass.fields[0], "5")
    qtbot.waitUntil(lambda: sizing.found is not None)
    assert sizing.summary.text == "Reach 0.9 m · lifts 4.41 kg in every pose"
    assert sizing.table.topLevelItem(0).text(2) == "▲ 65.2 N·m"
    sizing.table.setCurrentIndex(sizing.table.model().index(1, 5))
    assert sizing.chart.data.title == "Elbow: inertia"
    assert editor.pose == pose

    press(console, "Ctrl+S")
    shoulder = tomllib.loads(path.read_text("utf-8"))["joint"][0]
    assert shoulder["gearbox"] == {"ratio": -101, "efficiency": 1}
    assert shoulder["motor"] == {"inertia": 1.1e-4, "torque_constant": 0.125, "current_limit": 12}
    assert "servo" not in shoulder

    console.workspaces.enter("Tune")
    assert console.engine.model.joint("shoulder").drive.gearbox.ratio == -101
    gain = console.workspaces.panel("Servo").rows["kp"]
    qtbot.waitUntil(lambda: gain.title.text() == "kp ≈")
    type_into(gain.field, "2000")
    qtbot.waitUntil(lambda: gain.title.text() == "kp")
    press(console, "Ctrl+S")
    servos = [joint.get("servo", {}) for joint in tomllib.loads(path.read_text("utf-8"))["joint"]]
    assert sorted(map(sorted, servos)) == [[], ["kd", "ki", "kp"]]
