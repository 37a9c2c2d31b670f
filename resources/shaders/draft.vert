// Lights the vertices only: software GL shades whole 4×4 blocks of pixels for each triangle, however small.

#include lighting.glsl

layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;
layout(location = 2) in vec4 colour;

uniform mat4 clip_from_world;
uniform mat4 pose;

out vec4 shade;

#include normal.glsl

void main() {
    vec4 world = pose * vec4(position, 1.0);
    shade = vec4(lit(colour.rgb, world.xyz, facing_eye(world.xyz, turned(pose, normal)), 1.0), colour.a);
    gl_Position = clip_from_world * world;
}
