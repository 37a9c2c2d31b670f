layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;
layout(location = 2) in vec4 colour;

uniform mat4 clip_from_world;
uniform mat4 pose;

out vec3 world_position;
out vec3 world_normal;
flat out vec4 paint;

#include normal.glsl

void main() {
    vec4 world = pose * vec4(position, 1.0);
    world_position = world.xyz;
    world_normal = turned(pose, normal);
    paint = colour;
    gl_Position = clip_from_world * world;
}
