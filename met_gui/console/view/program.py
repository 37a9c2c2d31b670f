"""A shader program and its uniforms."""

import re

import numpy as np
from numpy.typing import ArrayLike

from met_gui.console.view.gl import GL
from met_gui.errors import MetError
from met_gui.paths import RESOURCES


def _source(name: str) -> str:
    text = (RESOURCES / "shaders" / name).read_text(encoding="utf-8")
    text = re.sub(r"//.*", "", text)  # some drivers refuse anything but ASCII, even in a comment
    return re.sub(r"#include (\S+)", lambda match: _source(match[1]), text)


class Program:
    def __init__(self, vertex: str, fragment: str) -> None:
        self._id = GL.glCreateProgram()
        for kind, name in ((GL.GL_VERTEX_SHADER, f"{vertex}.vert"), (GL.GL_FRAGMENT_SHADER, f"{fragment}.frag")):
            shader = GL.glCreateShader(kind)
            GL.glShaderSource(shader, "#version 330 core\n" + _source(name))
            GL.glCompileShader(shader)
            if not GL.glGetShaderiv(shader, GL.GL_COMPILE_STATUS):
                raise MetError(f"the graphics driver refused {name}: {GL.glGetShaderInfoLog(shader)!r}")
            GL.glAttachShader(self._id, shader)
            GL.glDeleteShader(shader)
        GL.glLinkProgram(self._id)
        if not GL.glGetProgramiv(self._id, GL.GL_LINK_STATUS):
            raise MetError(f"the graphics driver refused the {fragment} shader: {GL.glGetProgramInfoLog(self._id)!r}")
        self._locations: dict[str, int] = {}

    def use(self, **uniforms: ArrayLike) -> None:
        GL.glUseProgram(self._id)
        self.set(**uniforms)

    def set(self, **uniforms: ArrayLike) -> None:
        """Set floats, vectors and 4×4 matrices. Names that the program does not use are ignored."""
        for name, given in uniforms.items():
            if name not in self._locations:
                self._locations[name] = GL.glGetUniformLocation(self._id, name)
            location = self._locations[name]
            if location < 0:
                continue
            value = np.ascontiguousarray(given, dtype=np.float32)
            if value.ndim == 2:
                GL.glUniformMatrix4fv(location, 1, True, value)
            else:
                (GL.glUniform1f, GL.glUniform2f, GL.glUniform3f, GL.glUniform4f)[len(value) - 1](
                    location, *value.tolist()
                )
