#include lighting.glsl

in vec3 world_position;
in vec3 world_normal;
flat in vec4 paint;

uniform mat4 light_from_world;
uniform sampler2DShadow shadow_map;

out vec4 pixel;

float unshadowed(vec3 normal) {
    const float SPREAD = 0.0011;
    // Looking from a little off the surface keeps it from shadowing itself.
    vec3 lift = normalize(mat3(light_from_world) * normal) * 0.009;
    vec3 place = ((light_from_world * vec4(world_position, 1.0)).xyz + lift) * 0.5 + vec3(0.5, 0.5, 0.499);
    float sum = texture(shadow_map, place + SPREAD * vec3(1.0, 0.4, 0.0))
        + texture(shadow_map, place + SPREAD * vec3(-0.4, 1.0, 0.0))
        + texture(shadow_map, place + SPREAD * vec3(-1.0, -0.4, 0.0))
        + texture(shadow_map, place + SPREAD * vec3(0.4, -1.0, 0.0));
    return mix(0.35, 1.0, sum / 4.0);
}

void main() {
    vec3 normal = facing_eye(world_position, world_normal);
    pixel = vec4(lit(paint.rgb, world_position, normal, unshadowed(normal)), paint.a);
}
