"""Parse cells without raising, for callers that decide afterwards whether the invalid ones matter."""

from typing import Any

import pandas as pd

from seismocombo.core.arrays import Bools
from seismocombo.core.errors import InputError
from seismocombo.core.io.cells import Cells


class LenientCells(Cells):
    """All of `cells`, or the part `frame` of it, in which an invalid cell parses as missing.

    `rejections` collects the column index, the row mask and the error of each failed check.
    """

    def __init__(self, cells: Cells, frame: pd.DataFrame | None = None) -> None:
        super().__init__(cells.frame if frame is None else frame, cells.source)
        self.rejections: list[tuple[int, Bools, InputError]] = []
        self._all_cells = cells
        if frame is None:
            self._column_cache = cells._column_cache

    @property
    def _decimal_marks(self) -> set[str]:
        return self._all_cells._decimal_marks

    def reject_rows(self, column_index: int, mask: Bools, template: str, /, **values: Any) -> None:
        try:
            super().reject_rows(column_index, mask, template, **values)
        except InputError as error:
            self.rejections.append((column_index, mask, error))
