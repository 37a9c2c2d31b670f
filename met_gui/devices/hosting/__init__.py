"""The process that serves a bus, with a thread for each route, and the handle that the simulation has on it."""
