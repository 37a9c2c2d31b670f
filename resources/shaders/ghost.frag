// Like glass: faint face-on and stronger at the edges, so the shape reads without hiding the arm.

in vec3 world_position;
in vec3 world_normal;

uniform vec3 eye;
uniform vec4 tint;

out vec4 pixel;

void main() {
    float edge = 1.0 - abs(dot(normalize(world_normal), normalize(eye - world_position)));
    pixel = vec4(tint.rgb, tint.a * (0.20 + 0.55 * edge * edge));
}
