"""The joint servo chain: controller, motor, gearbox, friction and stops, and their defaults."""
