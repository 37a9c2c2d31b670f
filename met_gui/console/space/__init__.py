"""The Space workspace: the base, payloads, constraints, flexible links and the joints' loads."""

from functools import partial

from met_gui.console.features import Feature, Host
from met_gui.console.space.base_panel import BasePanel
from met_gui.console.space.bending_panel import BendingPanel
from met_gui.console.space.contacts_panel import ContactsPanel
from met_gui.console.space.drawing import SpaceDrawing
from met_gui.console.space.loads_panel import LoadsPanel
from met_gui.console.space.payloads_panel import PayloadsPanel
from met_gui.console.space.switches import Switches
from met_gui.console.window.workspaces import PanelMaker, Workspace

_TIP = "Float the base, carry payloads, make contact and let the links bend"


def install(host: Host) -> Feature:
    drawing = SpaceDrawing(host.shown, host.view, host.preferences)
    host.view.run_drawings.append(SpaceDrawing)
    host.workspaces.entered.connect(lambda name: setattr(drawing, "in_workspace", name == "Space"))
    host.controls.stopping.connect(partial(drawing.animate, None))  # STOP must be seen to work
    watch, switches = drawing.watch, Switches(host, drawing.watch)
    panels: dict[str, PanelMaker] = {
        "Base": partial(BasePanel, host, watch, switches, drawing),
        "Payloads": partial(PayloadsPanel, host, watch),
        "Contacts": partial(ContactsPanel, host, watch),
        "Bending": partial(BendingPanel, host, watch, switches, drawing),
        "Loads": partial(LoadsPanel, host.shown),
    }
    return Feature(
        panels,
        Workspace(_TIP, (*panels, "Events"), 56, True, 0.22, joints_width=38),
        menus={"Simulation": switches.menu_entries(), "View": list(drawing.overlays.values())},
        strips=[switches.offer],
    )
