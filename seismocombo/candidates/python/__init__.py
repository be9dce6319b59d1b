"""Python functions as candidates: the user's own, and the thesis's relations that OpenQuake lacks."""
