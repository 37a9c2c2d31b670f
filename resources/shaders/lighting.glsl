// Satin paint under a key light, a fill light that follows the camera, and the sky.

uniform vec3 eye;
uniform vec3 up;
uniform vec3 key_light;
uniform vec3 fill_light;
uniform float ambient;
uniform vec4 tint;  // the selection's colour and strength

// A GGX lobe with a peak of 1.
float highlight(vec3 normal, vec3 light, vec3 view) {
    const float ROUGHNESS = 0.06;
    float aligned = max(dot(normal, normalize(light + view)), 0.0);
    float lobe = ROUGHNESS / (aligned * aligned * (ROUGHNESS - 1.0) + 1.0);
    return lobe * lobe;
}

// Mesh files have open shells and faces wound the wrong way.
vec3 facing_eye(vec3 position, vec3 normal) {
    normal = normalize(normal);
    return dot(normal, normalize(eye - position)) < -0.45 ? -normal : normal;
}

// Takes and gives sRGB, with a gamma of 2: that is near enough, and far cheaper in software.
vec3 lit(vec3 colour, vec3 position, vec3 normal, float unshadowed) {
    vec3 view = normalize(eye - position);
    float edge = 1.0 - min(abs(dot(normal, view)), 1.0);
    edge *= edge;

    float key = max(dot(normal, key_light), 0.0) * unshadowed;
    float fill = max(dot(normal, fill_light), 0.0);
    float sky = 0.5 + 0.5 * dot(normal, up);
    vec3 light = vec3(1.0, 0.97, 0.92) * 0.82 * key + vec3(0.92, 0.96, 1.0) * 0.42 * fill * fill
        + ambient * mix(vec3(0.10, 0.10, 0.11), vec3(0.27, 0.29, 0.33), sky);

    vec3 glow = tint.rgb * tint.rgb;
    vec3 paint = colour * colour + 0.012;
    // Going through grey, any paint takes the selection's hue.
    vec3 selected = mix(vec3(dot(paint, vec3(0.3, 0.6, 0.1))), glow, 0.6);
    vec3 radiance = mix(paint, selected, 0.92 * tint.a) * light;
    radiance += 0.34 * key * highlight(normal, key_light, view) + 0.07 * highlight(normal, fill_light, view);
    radiance += edge * edge * (0.03 + 0.16 * sky) * ambient;
    radiance += tint.a * glow * (0.07 + 0.6 * edge);
    return sqrt(radiance * 1.08 * inversesqrt(1.0 + 0.55 * radiance * radiance));  // white rolls off, not clips
}
