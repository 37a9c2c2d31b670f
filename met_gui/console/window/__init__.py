"""The frame round the panels: menus, toolbar, workspaces and strips."""
