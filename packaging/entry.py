"""The first code that a bundle runs."""

import os
import runpy

# PyInstaller points the library path into the bundle, which would break a web browser that MET starts. This process
# has read it already, and a child that is MET again is told to set itself up afresh.
if (users_path := os.environ.pop("LD_LIBRARY_PATH_ORIG", None)) is not None:
    os.environ["LD_LIBRARY_PATH"] = users_path
else:
    os.environ.pop("LD_LIBRARY_PATH", None)
os.environ["PYINSTALLER_RESET_ENVIRONMENT"] = "1"

runpy.run_module("met_gui", run_name="__main__")
