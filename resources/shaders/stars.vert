layout(location = 0) in vec4 star;  // direction and brightness

uniform mat4 clip_from_world;
uniform float pixel_ratio;

flat out float brightness;

void main() {
    brightness = star.w;
    gl_Position = (clip_from_world * vec4(star.xyz, 0.0)).xyww * vec4(1.0, 1.0, 0.5, 1.0);
    gl_PointSize = 3.0 * pixel_ratio;
}
