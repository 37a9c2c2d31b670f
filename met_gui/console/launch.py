"""What ``met console`` calls. Qt is imported only once the file and the display are known to be good."""

import gc
from collections.abc import Mapping, Sequence
from pathlib import Path

from met_gui.console.display import display_required
from met_gui.errors import MetError
from met_gui.model.loading import model_path, read_model


def launch(
    file: str,
    *,
    packages: Sequence[Path] = (),
    arguments: Mapping[str, str] | None = None,
    quit_after: float | None = None,
    screenshot: Path | None = None,
) -> int:
    """Run the console until it is closed. Return 0, or 1 if a run faulted or MET met an error of its own."""
    gc.disable()  # until the window is up: collecting among the imports costs a tenth of the start
    try:
        model = read_model(file, packages=packages, arguments=arguments)
        if screenshot and screenshot.is_dir():
            raise MetError(f"cannot write {screenshot}: it is a folder; name a .png file")
        with display_required():
            try:
                from met_gui.console.application import Application
            except ImportError as error:
                remedy = "run packaging/bootstrap.py to install what is missing"
                raise MetError(f"the console cannot load a library ({error}); {remedy}") from None
            application = Application(quit_after, screenshot)
        return application.run(model_path(file), model, packages)
    except KeyboardInterrupt:
        return 0
    finally:
        gc.enable()
