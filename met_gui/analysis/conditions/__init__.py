"""What is analysed: an arm's pose, gains, payloads and structure, copied out of a simulation or a run."""
