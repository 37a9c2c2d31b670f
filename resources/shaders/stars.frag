flat in float brightness;

out vec4 pixel;

void main() {
    pixel = vec4(0.88, 0.92, 1.0, brightness * max(1.0 - 2.4 * length(gl_PointCoord - 0.5), 0.0));
}
