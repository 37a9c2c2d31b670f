"""The manipulator model, and reading and writing it as TOML, URDF, xacro and MJCF."""
