// The square from -1 to 1, as a strip of four vertices with no buffer.

uniform mat4 clip_from_square;

out vec2 place;

void main() {
    place = vec2(gl_VertexID & 1, gl_VertexID >> 1) * 2.0 - 1.0;
    gl_Position = clip_from_square * vec4(place, 0.0, 1.0);
}
