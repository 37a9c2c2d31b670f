"""What is worked out from a model or a run: metrics, margins, tuning, studies and reports."""
