"""A hand controller that leads the tool and feels it: a stage of the tick."""
