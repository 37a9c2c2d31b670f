"""The scene graph, camera and picking, with no Qt and no GL."""
