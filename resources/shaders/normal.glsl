// A pose may stretch a shape along its own axes, which tilts the normals the other way.
vec3 turned(mat4 pose, vec3 normal) {
    mat3 axes = mat3(pose);
    return normalize(axes * (normal / vec3(dot(axes[0], axes[0]), dot(axes[1], axes[1]), dot(axes[2], axes[2]))));
}
