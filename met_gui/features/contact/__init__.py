"""Contact between solids, and the clearance between those that should not touch."""
