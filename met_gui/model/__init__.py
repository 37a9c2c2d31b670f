"""What a manipulator is, and reading and writing it as TOML, URDF and xacro."""
