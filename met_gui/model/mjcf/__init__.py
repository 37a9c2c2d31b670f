"""Reading MuJoCo's MJCF, through the model that the mujoco package compiles from it."""
