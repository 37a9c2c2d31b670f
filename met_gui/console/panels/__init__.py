"""The panels round the 3D view. Each reads ``Shown`` and acts through ``Controls``."""
