"""Finding moments by their signals."""
