// One direction of a Gaussian blur. Each tap falls between two texels and so reads both.

in vec2 place;

uniform sampler2D shade;
uniform vec2 stride;

out vec4 pixel;

void main() {
    vec2 centre = place * 0.5 + 0.5;
    pixel = 0.34 * (texture(shade, centre + 0.5 * stride) + texture(shade, centre - 0.5 * stride))
        + 0.16 * (texture(shade, centre + 1.6 * stride) + texture(shade, centre - 1.6 * stride));
}
