"""The virtual Phantom leading a tool in virtual time: the product's own parts, stepped in turn with no thread."""

from functools import partial

import numpy as np

import met_gui as met
from met_gui.devices.axis import Axis, RouteSpec
from met_gui.devices.couplings.coupling import StylusCoupling
from met_gui.devices.driver import STYLUS, Address, StylusSample, Traits
from met_gui.devices.drivers.phantom.emulator import STEP, EmulatedPhantom, Mechanics
from met_gui.devices.drivers.phantom.force_loop import ForceLoop, PassiveSpring, Push
from met_gui.devices.mailbox import TOOL_SLOTS, Mailbox
from met_gui.devices.stylus import stylus_readings
from met_gui.features.teleoperation.commands import EngageTool
from met_gui.recording.run import last_minute
from support.arms import load


class StylusBench:
    def __init__(self, arm="pa10", **mechanics):
        self.sim = met.Simulation(load(arm) if isinstance(arm, str) else arm)
        self.engine = engine = self.sim._engine
        self.slot = engine.mechanism.size
        self.mailbox = Mailbox(self.slot + TOOL_SLOTS)
        engine._runtime.make_room_for_samples()
        engine._runtime.replace_ports(devices=np.frombuffer(self.mailbox.memory, np.int64))
        self.device = EmulatedPhantom(Mechanics(**mechanics))
        self.loop = ForceLoop(self.device, lambda: engine.time)
        own = self.loop.specification = self.device.specification
        traits = Traits("", True, ("effort",), True, 1000.0, damping=own.own_damping, max_stiffness=own.max_stiffness)
        axis = Axis(RouteSpec("", "leader", Address("", axis=STYLUS)), traits, None, 1.0, 0.0)
        self.coupling, self.spring = StylusCoupling(axis, None, 0.0, -1.0, STEP), PassiveSpring(own.own_damping)
        self.button = False
        engine.submit(EngageTool(1.0, own.own_damping, "bench", True))

    def run(self, seconds, hand=None):
        """Return the run, and the tip's true position and force at each tick. ``hand`` is a place, or one by time."""
        tips, forces, start = [], [], self.engine.snapshot()
        for tick in range(round(seconds / STEP)):
            if hand is not None:
                for axis, at in enumerate(hand(tick * STEP) if callable(hand) else hand):
                    (self.device.move_hand if axis < 3 else self.device.turn_hand)(axis % 3, at)
            forces.append(self._frame()[:3])
            tips.append(self.device._positions[:3])
            assert self.engine._runtime.advance(self.engine.tick + 1)
        return last_minute(self.engine, start), np.array(tips), np.array(forces)

    def _frame(self):
        state, self.coupling.delay = self.mailbox.joint_state(self.slot), self.mailbox.joint_state(self.slot + 1)[1]
        demand, reading = self.coupling.demand(state, self.engine.time), self.device.read()
        self.loop.push(0, Push(self.engine.time, law=partial(self.spring.force, demand)) if state.token else None)
        efforts = self.loop.efforts(reading)
        self.device.advance(efforts)
        tip, gimbal = tuple(reading.positions[:3]), tuple(reading.attitude)
        self.coupling.answer(StylusSample(tip[0], 0.0, tip, gimbal, self.spring.felt, self.button), 0.0)
        readings = stylus_readings(self.engine.tick + 1, state.token, self.coupling.sample, self.coupling.stiffness)
        for slot, each in enumerate(readings, self.slot):
            self.mailbox.post(slot, each)
        return efforts or [0.0] * 3
