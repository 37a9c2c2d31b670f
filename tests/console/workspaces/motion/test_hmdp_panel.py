"""The receiver is a second simulation, served on a loopback port of the test's own."""

import math
import threading

import numpy as np
import pytest

import met_gui as met
from met_gui.console.state import look_ahead
from met_gui.features.harmonic.readback import playing
from met_gui.hmdp.server import Server
from support.arms import load
from support.console_user import channel, click, let_run, notice, press, start_typing, target_of, type_into

PATIENCE = 60_000  # [ms] it only ends a hang
SINE = ">Z PN0103000005000001 PS0100+00000000+00+20000000+08+00000000+00X PP01 >S01"


class Receiver:
    def __init__(self, sim):
        self.sim, self.lines, self.may_answer = sim, [], threading.Event()
        self.server = Server(sim._engine, self._note)
        self.may_answer.set()

    def _note(self, traffic):
        if traffic.kind == "line":
            self.lines.append(traffic.text.partition("CS")[0])
            if traffic.text.startswith("PN"):
                self.may_answer.wait(60)

    @property
    def plays(self):
        return playing(self.sim._engine.readback).hmdp


@pytest.fixture
def hmdp(designer):
    return designer.panel("HMDP")


@pytest.fixture
def receiver(hmdp):
    with met.Simulation(load("puma560")) as sim:
        made = Receiver(sim)
        start_typing(hmdp.address, made.server.start(0)[0])
        yield made
        made.may_answer.set()
        made.server.stop()


@pytest.mark.parametrize("how", ["STOP", "Cancel"])
def test_an_upload_that_is_cut_short_never_plays(designer, hmdp, receiver, qtbot, how):
    receiver.may_answer.clear()
    click(hmdp._hmdp.upload)
    qtbot.waitUntil(lambda: len(receiver.lines) == 4, timeout=PATIENCE)
    press(designer.console, "Esc") if how == "STOP" else click(designer.console.banner.cancel)
    assert not hmdp._hmdp.sending.busy
    receiver.may_answer.set()
    ended = 2 if how == "STOP" else 1
    qtbot.waitUntil(lambda: receiver.lines.count(">S00") == ended and not receiver.server.clients, timeout=PATIENCE)
    assert receiver.lines[4:] == [">S00"] * (ended - 1)
    assert not receiver.plays


def test_stop_halts_a_receiver_and_tries_again_if_it_could_not(designer, hmdp, receiver, qtbot):
    console, port = designer.console, int(hmdp.address.text().rpartition(":")[2])
    click(hmdp._hmdp.upload)
    qtbot.waitUntil(lambda: not hmdp._hmdp.sending.busy, timeout=PATIENCE)
    assert receiver.plays
    receiver.server.stop()
    press(console, "Esc")
    qtbot.waitUntil(lambda: "may still be moving" in notice(console), timeout=PATIENCE)
    receiver.server.start(port)
    receiver.server.type(SINE)
    press(console, "Esc")
    qtbot.waitUntil(lambda: not receiver.plays, timeout=PATIENCE)


def test_typed_lines_reach_either_end_and_a_refusal_is_shown(designer, hmdp, receiver, qtbot):
    type_into(hmdp.line, ">p 00 0900")
    assert target_of(designer.console, "waist") == pytest.approx(math.radians(22.5))
    type_into(hmdp.line, "<P07")
    assert "no servo 07" in notice(designer.console)
    hmdp.target.setCurrentIndex(1)
    type_into(hmdp.line, ">P000700; <R00")
    qtbot.waitUntil(lambda: not hmdp._hmdp.sending.busy, timeout=PATIENCE)
    hmdp.traffic.catch_up()
    assert hmdp.traffic.toPlainText().endswith("!0700")
    assert receiver.sim._engine.readback.targets[0] == pytest.approx(math.radians(-22.5))


def test_stop_does_not_wait_for_a_typed_line_and_drops_those_behind_it(designer, hmdp, monkeypatch):
    console, begun, go_on, ran = designer.console, threading.Event(), threading.Event(), []
    monkeypatch.setattr(look_ahead, "PATIENCE", 0.0)
    monkeypatch.setattr(Server, "type", lambda _, text: (begun.set(), go_on.wait(60), ran.append(text)))
    type_into(hmdp.line, ">P000900")
    type_into(hmdp.line, ">P000700")
    begun.wait(60)
    press(console, "Esc")
    assert console.engine.readback.stopped
    assert not ran
    go_on.set()
    console.controls.jobs.wait(("hmdp",))
    assert ran == [">P000900"]


@pytest.mark.parametrize("entry", ["Play the", "Send the posture", "End every", "Hold the"])
def test_the_operator_takes_the_arm_back_from_hmdp(designer, hmdp, entry):
    console = designer.console
    type_into(hmdp.line, SINE)
    let_run(console, 1.0)
    designer.action(entry).trigger()
    let_run(console, 3.0)
    assert not playing(console.engine.readback).hmdp
    waist = channel(console, "waist.command", let_run(console, 1.0))
    wanted = {"Play the": designer.editor.pattern.posture(4.0)["waist"], "Send the posture": 0.0}
    assert waist[-1] == pytest.approx(wanted.get(entry, math.radians(-11.25)), abs=0.003)
    assert (np.ptp(waist) > 0) == (entry == "Play the")
