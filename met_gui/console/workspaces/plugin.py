"""How a workspace's package joins the window: its ``install`` takes a ``WindowContext`` and returns a ``Plugin``."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMainWindow, QMenu, QWidget

from met_gui.console.contact.tools import ContactTools
from met_gui.console.jobs import JobRunner
from met_gui.console.live_plots.panel import LivePlots
from met_gui.console.preferences import Preferences
from met_gui.console.runs.arm_files import ArmFiles
from met_gui.console.runs.tools import RunTools
from met_gui.console.state.controls import Controls
from met_gui.console.state.display import DisplayState
from met_gui.console.state.run_manager import RunManager
from met_gui.console.view3d.arm_view import ArmView
from met_gui.console.widgets.notices import Banner
from met_gui.console.workspaces.hardware.tools import HardwareTools
from met_gui.console.workspaces.layout import PanelMaker, Workspace, Workspaces
from met_gui.console.workspaces.tune.tools import TuningTools


@dataclass(frozen=True)
class WindowContext:
    """The parts of the window that a plugin may use. Plugins are installed before the first run is announced."""

    window: QMainWindow
    runs: RunManager
    display: DisplayState
    controls: Controls
    view: ArmView
    plots: LivePlots
    workspaces: Workspaces
    files: ArmFiles  # opens files, and has the ``dialogs``
    tools: RunTools
    banner: Banner
    preferences: Preferences
    hardware: HardwareTools
    tuning: TuningTools
    contact: ContactTools
    say: Callable[[str], None]  # for a few seconds, in the status line
    report: Callable[[str], None]  # a refusal, above the view

    @property
    def jobs(self) -> JobRunner:
        return self.controls.jobs


@dataclass(frozen=True)
class Plugin:
    """What a package adds to the window: panels, a workspace, menu entries and strips."""

    # By title. Each is made when it is first shown, so it must then read what is on show for itself.
    panels: Mapping[str, PanelMaker] = field(default_factory=dict)
    workspace: Workspace | None = None
    tabs: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # more right panels, by another workspace's name
    # By title, without the "&". A title that the bar has gets the entries at its end; another becomes a new menu.
    menus: Mapping[str, Sequence[QAction | QMenu | None]] = field(default_factory=dict)
    strips: Sequence[QWidget] = ()  # under the view; each hides itself while it has nothing to say
    close: Callable[[], object] = lambda: None  # as the window closes, with the engine paused
