// Positions alone, for shadows.

layout(location = 0) in vec3 position;

uniform mat4 clip_from_world;
uniform mat4 pose;

void main() {
    gl_Position = clip_from_world * (pose * vec4(position, 1.0));
}
