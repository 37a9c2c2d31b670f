"""The row of plots that follow the displayed run: against time, as a spectrum, or against another channel."""
