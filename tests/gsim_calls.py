"""OpenQuake's GMPEs called directly, one row at a time."""

import numpy as np

from seismocombo.candidates import import_hazardlib
from seismocombo.candidates.probing.scenarios import build_scenarios

SCENARIOS = build_scenarios(
    mag=[5.1, 7.4, 5.1, 6.6, 7.4, 6.6],
    rake=[-90, 90, -90, 180, 90, 180],
    dip=[50, 30, 50, 90, 30, 90],
    rjb=[4, 17, 160, 60, 240, 1],
    vs30=[200, 1100, 450, 760, 310, 560],
    side=[1, 1, -1, 1, -1, -1],
)


def evaluate_by_row(name, scenarios, imt):
    """Evaluate the GMPE `name` for `imt` on each row of `scenarios` separately, as (output, row)."""
    hazardlib = import_hazardlib()
    gsim = hazardlib.valid.gsim(name)
    row_count = len(scenarios["mag"])
    context = np.rec.fromarrays(
        [*scenarios.values(), *np.zeros((2, row_count), int)], names=[*scenarios, "sids", "region"]
    )
    outputs = np.zeros((4, 1, row_count))
    for row in range(row_count):
        gsim.compute(
            context[row : row + 1].copy(), [hazardlib.imt.from_string(imt)], *outputs[..., row : row + 1]
        )
    return outputs[:, 0]
