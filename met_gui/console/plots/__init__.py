"""Live plots of telemetry. ``plots_panel.PlotsPanel`` is the way in."""
