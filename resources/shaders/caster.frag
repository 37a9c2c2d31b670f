// On the floor's shadow, depth is height: what is near the floor casts the darkest shade.

out vec4 pixel;

void main() {
    pixel = vec4(mix(1.0, 0.45, smoothstep(0.5, 0.68, gl_FragCoord.z)));
}
