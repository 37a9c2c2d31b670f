// Like glass: faint face-on and stronger at the edges, so the shape reads without hiding the arm.

layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;

uniform mat4 clip_from_world;
uniform mat4 pose;
uniform vec3 eye;
uniform vec4 tint;

out vec4 shade;

#include normal.glsl

void main() {
    vec4 world = pose * vec4(position, 1.0);
    float edge = 1.0 - abs(dot(turned(pose, normal), normalize(eye - world.xyz)));
    shade = vec4(tint.rgb, tint.a * (0.20 + 0.5 * edge * edge));
    gl_Position = clip_from_world * world;
}
