// Satin paint under a key light, a fill light that follows the camera, and the sky.

in vec3 world_position;
in vec3 world_normal;
flat in vec4 paint;

uniform vec3 eye;
uniform vec3 up;
uniform vec3 key_light;
uniform vec3 fill_light;
uniform float ambient;
uniform vec4 tint;  // the selection's colour and strength

out vec4 pixel;

#ifdef SHADOWED
uniform mat4 light_from_world;
uniform sampler2DShadow shadow_map;

float sunlit(vec3 normal) {
    const int TAPS = 12;
    const float SPREAD = 0.003;
    // Looking up from a little off the surface keeps it from shadowing itself.
    vec3 lift = normalize(mat3(light_from_world) * normal) * 2.6 * SPREAD;
    vec3 place = ((light_from_world * vec4(world_position, 1.0)).xyz + lift) * 0.5 + 0.5;
    float sum = 0.0;
    for (int tap = 0; tap < TAPS; ++tap) {
        float turn = 2.39996 * float(tap);  // the golden angle spreads the taps evenly over a disc
        vec2 offset = SPREAD * sqrt((float(tap) + 0.5) / float(TAPS)) * vec2(cos(turn), sin(turn));
        sum += texture(shadow_map, place + vec3(offset, -0.001));
    }
    return mix(0.25, 1.0, sum / float(TAPS));
}
#else
float sunlit(vec3 normal) { return 1.0; }
#endif

// A GGX lobe with a peak of 1.
float highlight(vec3 normal, vec3 light, vec3 view) {
    const float ROUGHNESS = 0.06;
    float aligned = max(dot(normal, normalize(light + view)), 0.0);
    float lobe = ROUGHNESS / (aligned * aligned * (ROUGHNESS - 1.0) + 1.0);
    return lobe * lobe;
}

void main() {
    vec3 view = normalize(eye - world_position);
    vec3 normal = normalize(world_normal);
    float facing = dot(normal, view);
    normal *= facing < -0.3 ? -1.0 : 1.0;  // mesh files have open shells and faces wound the wrong way
    float edge = 1.0 - min(abs(facing), 1.0);
    edge *= edge;

    float key = max(dot(normal, key_light), 0.0) * sunlit(normal);
    float fill = max(dot(normal, fill_light), 0.0);
    float sky = 0.5 + 0.5 * dot(normal, up);
    vec3 light = vec3(1.0, 0.96, 0.90) * 0.86 * key + vec3(0.92, 0.96, 1.0) * 0.30 * fill * fill
        + ambient * mix(vec3(0.10, 0.10, 0.11), vec3(0.27, 0.29, 0.33), sky);

    vec3 glow = tint.rgb * tint.rgb;
    vec3 radiance = mix(paint.rgb + 0.012, glow, 0.42 * tint.a) * light;
    radiance += 0.34 * key * highlight(normal, key_light, view) + 0.07 * highlight(normal, fill_light, view);
    radiance += edge * edge * (0.03 + 0.16 * sky) * ambient;
    radiance += tint.a * glow * (0.07 + 0.6 * edge);

    radiance *= 1.08 * inversesqrt(1.0 + 0.55 * radiance * radiance);  // white rolls off instead of clipping
    pixel = vec4(sqrt(radiance), paint.a);
}
