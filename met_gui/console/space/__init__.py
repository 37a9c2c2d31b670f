"""The Space workspace: the base, payloads, constraints, flexible links and the joints' loads."""

from functools import partial

from met_gui.console.features import Feature, Host
from met_gui.console.space.base_panel import BasePanel
from met_gui.console.space.bending_panel import BendingPanel
from met_gui.console.space.contacts_panel import ContactsPanel
from met_gui.console.space.drawing import Drawing
from met_gui.console.space.loads_panel import LoadsPanel
from met_gui.console.space.payloads_panel import PayloadsPanel
from met_gui.console.space.switches import Switches
from met_gui.console.space.watch import Watch
from met_gui.console.window.workspaces import PanelMaker, Workspace

_TIP = "Float the base, carry payloads, make contact and let the links bend"


def install(host: Host) -> Feature:
    watch = Watch(host.shown)
    drawing, switches = Drawing(host, watch), Switches(host, watch)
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
