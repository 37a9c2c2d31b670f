"""The features that the window has, and how their panels and workspaces join its own."""

from dataclasses import replace

from met_gui.console import flying, motions, review, space, teleoperation
from met_gui.console.features import Feature, Host
from met_gui.console.window.workspaces import WORKSPACES

# Each with the name of the workspace that it may bring.
_PACKAGES = (("Fly", flying), ("Fly", teleoperation), ("Space", space), ("Motion", motions), ("Review", review))


def install_features(host: Host) -> list[Feature]:
    features, offered = [package.install(host) for _, package in _PACKAGES], dict(WORKSPACES)
    for (name, _), feature in zip(_PACKAGES, features, strict=True):
        for title, make in feature.panels.items():
            host.workspaces.add_panel(title, make)
        if feature.workspace:
            offered.setdefault(name, feature.workspace)
    for name, titles in (tabs for feature in features for tabs in feature.tabs.items()):
        if name in offered:
            offered[name] = replace(offered[name], right=tuple(dict.fromkeys((*offered[name].right, *titles))))
    host.workspaces.offer(offered)
    return features
