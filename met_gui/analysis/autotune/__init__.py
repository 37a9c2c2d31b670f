"""Finding gains that keep their margins everywhere, and proving them on the full simulation."""
