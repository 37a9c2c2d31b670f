"""MET, the Manipulator Emulator Testbed."""
