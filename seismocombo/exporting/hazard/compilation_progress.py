"""Progress messages while numba compiles the engine, which it does on the engine's first import."""

import time
from collections.abc import Callable
from typing import Any

from numba.core import event

# In s.
_REPORT_INTERVAL = 10.0


class CompilationListener(event.Listener):  # type: ignore[misc]
    """Passes the progress of numba's compilation to `report`. Loading from numba's cache reports nothing."""

    def __init__(self, report: Callable[[str], None]) -> None:
        self.report, self.function_count = report, 0
        self.start_time = self.report_time = time.monotonic()

    def on_start(self, compilation: Any) -> None:
        # Functions without a cache are numba's own, or are compiled in every run.
        if compilation.data["dispatcher"].stats.cache_path:
            self.function_count += 1
            if self.function_count == 1:
                self.report("Compiling OpenQuake. This takes 1 to 2 minutes, once for each installation.")

    def on_end(self, _compilation: Any) -> None:
        if self.function_count and time.monotonic() - self.report_time >= _REPORT_INTERVAL:
            self.report_time = time.monotonic()
            self.report(
                f"  compiling function {self.function_count}, {self.report_time - self.start_time:.0f} s"
            )
