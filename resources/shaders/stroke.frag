flat in vec4 ink;
flat in float reach;
noperspective in float across;

out vec4 pixel;

void main() {
    pixel = vec4(ink.rgb, ink.a * clamp(reach - abs(across), 0.0, 1.0));
}
