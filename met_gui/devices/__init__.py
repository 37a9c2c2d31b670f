"""Hardware and its emulators. Each bus has a process of its own, which never imports numba or Qt."""
