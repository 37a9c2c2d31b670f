// A pool of light with a grid in it, fading into the background.

in vec2 place;

uniform vec3 background;
uniform vec3 floor_colour;
uniform vec3 grid_colour;
uniform float boldness;  // of the lines
uniform float cells;  // from the middle to the edge

out vec4 pixel;

// How much of this pixel a line covers. Lines fade where they crowd, before they can shimmer.
float grid(vec2 position, vec2 per_pixel) {
    vec2 line = max(1.0 - abs(fract(position + 0.5) - 0.5) / per_pixel, 0.0) * max(1.0 - 4.0 * per_pixel, 0.0);
    return max(line.x, line.y);
}

void main() {
    vec2 position = place * cells;
    vec2 per_pixel = fwidth(position) * 0.9;
    float lines = max(0.30 * grid(position, per_pixel), 0.62 * grid(position * 0.2, per_pixel * 0.2));
    float pool = max(1.0 - dot(place, place), 0.0);
    pool *= pool;
    vec3 colour = mix(mix(background, floor_colour, pool * pool), grid_colour, boldness * lines * pool);
    float dither = fract(dot(gl_FragCoord.xy, vec2(0.7548777, 0.5698403))) - 0.5;  // hides the gradient's bands
    pixel = vec4(colour + dither * min(pool * 50.0, 1.0) / 255.0, 1.0);
}
