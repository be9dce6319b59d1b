"""Internal helpers that only the published recipe (Xu 2004) uses."""
