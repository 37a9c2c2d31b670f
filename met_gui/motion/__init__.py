"""What makes set points: profiles, test signals and trajectories."""
