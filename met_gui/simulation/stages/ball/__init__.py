"""The ball and its paddle: a stage of the tick."""
