in vec2 place;

uniform sampler2D shade;
uniform float opacity;

out vec4 pixel;

void main() {
    pixel = vec4(0.0, 0.005, 0.02, opacity * texture(shade, place * 0.5 + 0.5).r);
}
