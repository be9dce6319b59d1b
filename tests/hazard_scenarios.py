"""Scenarios over the full range of a hazard study."""

import numpy as np
import pandas as pd

from seismocombo.records import complete_scenarios


def draw_scenarios(model, count=200, **fixed_columns):
    """Draw `count` seeded scenarios with every predictor that `model` needs, and the `fixed_columns`."""
    rng = np.random.default_rng(1)
    table = pd.DataFrame(
        {
            "mag": np.sort(rng.uniform(4, 8.5, count)).round(1),
            "rjb": rng.uniform(0, 20, count) ** 2,
            "vs30": rng.uniform(150, 1500, count),
            "rake": rng.uniform(-180, 180, count),
            **fixed_columns,
        }
    )
    return complete_scenarios(table, model.equation.requires).drop(columns="derived")
