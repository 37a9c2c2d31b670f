"""Every plot of the console, on pyqtgraph: `Chart` draws a `ChartData`, and the live plots feed it from a run."""

import PySide6  # noqa: F401  pyqtgraph takes whichever Qt binding was imported before it
