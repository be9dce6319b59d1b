"""Garbage collector options for every Python process of the checks. About a hundred import OpenQuake."""

import atexit
import gc

# The default thresholds traverse OpenQuake's million objects repeatedly during its import, and again at exit.
gc.set_threshold(50_000, 20, 100)
atexit.register(gc.freeze)
