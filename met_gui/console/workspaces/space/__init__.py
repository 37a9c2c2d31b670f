"""The Space workspace: the base, payloads, constraints, flexible links and the joints' loads."""

from functools import partial

from met_gui.console.live_plots.arrangement import Arrangement
from met_gui.console.widgets.parts import action, menu
from met_gui.console.workspaces.layout import PanelMaker, Workspace
from met_gui.console.workspaces.plugin import Plugin, WindowContext
from met_gui.console.workspaces.space.bending_panel import BendingPanel
from met_gui.console.workspaces.space.body_panels import BasePanel, PayloadsPanel
from met_gui.console.workspaces.space.contacts_panel import ContactsPanel
from met_gui.console.workspaces.space.drawing import SpaceDrawing
from met_gui.console.workspaces.space.known_payload import KnownPayload
from met_gui.console.workspaces.space.loads_panel import LoadsPanel
from met_gui.console.workspaces.space.structure import StructureActions

_TIP = "Float the base, carry payloads, make contact and let the links bend"

_PLOTS = Arrangement.of(*([f"{what}.{axis}" for axis in "xyz"] for what in (".force", ".moment", "system.momentum")))


def install(context: WindowContext) -> Plugin:
    drawing = SpaceDrawing(context.display, context.view, context.preferences)
    context.view.run_drawings.append(SpaceDrawing)
    context.workspaces.entered.connect(lambda name: setattr(drawing, "in_workspace", name == "Space"))
    context.controls.stopping.connect(partial(drawing.animate, None))  # STOP must be seen to work
    monitor, switches = drawing.monitor, StructureActions(context, drawing.monitor)
    known = KnownPayload(context, monitor)
    tip = "Put a payload in the tool's hand, or tell the controller of one"
    show = action(known, "Add or announce…", tip, partial(context.workspaces.reveal, "Payloads"))
    payload_menu = menu("Payload", context.window, show, known.announce, known.forget)
    panels: dict[str, PanelMaker] = {
        "Base": partial(BasePanel, context, monitor, switches, drawing),
        "Payloads": partial(PayloadsPanel, context, monitor, known),
        "Contacts": partial(ContactsPanel, context, monitor),
        "Bending": partial(BendingPanel, context, monitor, switches, drawing),
        "Loads": partial(LoadsPanel, context.display),
    }
    return Plugin(
        panels,
        Workspace(_TIP, (*panels, "Events"), 56, True, 0.22, joints_width=38, plots=_PLOTS),
        tabs=dict.fromkeys(("Drive", "Tune"), ("Payloads",)),
        menus={"Simulation": [payload_menu, *switches.menu_entries()], "View": list(drawing.overlays.values())},
        strips=[switches.offer, known.offer],
    )
