// Widens a line on the screen, since core GL draws lines only one pixel wide.

layout(location = 0) in vec3 start;
layout(location = 1) in vec3 end;
layout(location = 2) in vec4 colour;
layout(location = 3) in float width;

uniform mat4 clip_from_world;
uniform vec2 viewport;
uniform float pixel_ratio;

flat out vec4 ink;
flat out float reach;
noperspective out float across;

const vec2 CORNERS[6] = vec2[](vec2(0, -1), vec2(1, -1), vec2(1, 1), vec2(0, -1), vec2(1, 1), vec2(0, 1));

void main() {
    vec2 corner = CORNERS[gl_VertexID % 6];
    vec4 from = clip_from_world * vec4(start, 1.0);
    vec4 to = clip_from_world * vec4(end, 1.0);
    vec2 along = (to.xy * from.w - from.xy * to.w) * viewport;
    along /= max(length(along), 1e-20);
    ink = colour;
    reach = 0.5 * width * pixel_ratio + 0.5;
    across = corner.y * reach;
    gl_Position = mix(from, to, corner.x);
    gl_Position.xy += vec2(-along.y, along.x) * across * 2.0 / viewport * gl_Position.w;
}
