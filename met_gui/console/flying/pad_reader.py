"""Reads the first gamepad through SDL, which gives every make the same layout. It needs pygame-ce."""

import os
from importlib import import_module
from typing import Any

import numpy as np

from met_gui.errors import MetError
from met_gui.extras import how_to_get
from met_gui.model.geometry import Array

NOT_INSTALLED = f"A gamepad needs pygame-ce, which is not installed. {how_to_get('pygame-ce')}"
_FULL = 32767
# SDL only reports pads once it has a video driver. It must open no window, and leave Ctrl+C alone.
_SETTINGS = {
    "SDL_VIDEODRIVER": "dummy",
    "SDL_JOYSTICK_ALLOW_BACKGROUND_EVENTS": "1",
    "SDL_NO_SIGNAL_HANDLERS": "1",
    "PYGAME_HIDE_SUPPORT_PROMPT": "1",
}


class PadReader:
    def __init__(self) -> None:
        os.environ.update(_SETTINGS)
        try:
            self._pygame, self._controllers = import_module("pygame"), import_module("pygame._sdl2.controller")
        except ImportError:
            raise MetError(NOT_INSTALLED) from None
        try:
            self._pygame.display.init()
            self._controllers.init()
        except self._pygame.error as error:
            raise MetError(f"Gamepads cannot be read: {error}") from None
        self._pad: Any = None

    def read(self) -> tuple[str, Array] | None:
        """Return the pad's name and the hand's seven axes, or None. One pad never follows another without a None."""
        try:
            self._pygame.event.get()
            if self._pad is None:
                found = [k for k in range(self._controllers.get_count()) if self._controllers.is_controller(k)]
                self._pad = self._controllers.Controller(found[0]) if found else None
            if self._pad is not None and self._pad.attached():
                return str(self._pad.name), self._axes()
        except self._pygame.error:
            pass  # unplugged as it was being read
        self.close()
        return None

    def close(self) -> None:
        if self._pad is not None:
            self._pad.quit()
            self._pad = None

    def _axes(self) -> Array:
        def axis(name: str) -> float:
            return float(self._pad.get_axis(getattr(self._pygame, f"CONTROLLER_AXIS_{name}")) / _FULL)

        def buttons(forwards: str, back: str) -> float:
            one, other = (getattr(self._pygame, f"CONTROLLER_BUTTON_{name}") for name in (forwards, back))
            return float(self._pad.get_button(one)) - float(self._pad.get_button(other))

        shift = -axis("LEFTY"), -axis("LEFTX"), axis("TRIGGERRIGHT") - axis("TRIGGERLEFT")
        turn = buttons("RIGHTSHOULDER", "LEFTSHOULDER"), -axis("RIGHTY"), -axis("RIGHTX")
        return np.array([*shift, *turn, buttons("DPAD_RIGHT", "DPAD_LEFT")])
