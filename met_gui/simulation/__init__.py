"""The tick, its real-time thread, commands in and telemetry out."""
