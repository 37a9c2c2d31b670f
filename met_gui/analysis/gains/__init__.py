"""Other ways to give gains: as named sets, and as bandwidth and damping."""
