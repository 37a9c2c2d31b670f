"""Importing URDF and xacro."""
