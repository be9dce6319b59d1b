"""Print what the check of units makes of real tables whose accelerations are multiplied by wrong factors.

Usage: python benchmarks/unit_outcomes.py DIRECTORY_OF_FLATFILES
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import seismocombo as sc
from seismocombo.core.imts import select_imts
from seismocombo.core.tectonics import REGIONS
from seismocombo.screening.units import check_units

FACTORS = (1, 9.81, 1 / 9.81, 100, 981)
IMTS = ("PGA", "PGV", "SA(0.3)", "SA(1.0)")
MAX_RECORD_COUNT, MIN_SPLIT_COUNT = 600, 800


def list_tables(directory: Path) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield the name and records of each table in `directory`, and of the parts of the larger ones."""
    paths = [
        path
        for path in sorted(directory.iterdir())
        if "_spectra" not in path.name and "_rupture" not in path.name
    ]
    for source in (*paths, "ridgecrest"):
        records = sc.read_flatfile(source, fill={"vs30": 400})
        records.attrs = {}
        if "tectonic_region" in records:
            records = records[records["tectonic_region"] == records["tectonic_region"].mode()[0]]
        yield Path(source).name.partition(".")[0], records
        parts = {
            "below M 4.5": records["mag"] < 4.5,
            "from M 6.5": records["mag"] >= 6.5,
            "beyond 100 km": records["rrup"] > 100,
            "one earthquake": records["event_id"] == records["event_id"].mode()[0],
        }
        for name, rows in parts.items():
            if len(records) >= MIN_SPLIT_COUNT and 10 <= rows.sum() < len(records):
                yield f"... {name}", records[rows]


def format_outcomes(records: pd.DataFrame, imts: list[str], *, is_stated: bool) -> str:
    """Return for each of `FACTORS` whether `imts` pass (.), are doubted (!), need a unit (?) or fail (R)."""
    pool = sc.load_candidates(REGIONS[records.get("tectonic_region", pd.Series(["crust"])).iloc[0]].pool)
    table = records.drop(columns=[imt for imt in select_imts(records.columns) if imt not in imts])
    table = table.sample(min(len(table), MAX_RECORD_COUNT), random_state=0)
    outcomes = ""
    for factor in FACTORS:
        scaled = table.assign(**{imt: table[imt] * factor for imt in imts if imt != "PGV"})
        stated_units = {name: [0, np.inf] for name in ("PGA", "PGV", "SA") if is_stated}
        scaled.attrs = {"provenance": {"stated_units": stated_units}}
        try:
            history = check_units(scaled, imts, pool, "RotD50").attrs.get("history")
            outcomes += "!" if history else "."
        except sc.InputError as error:
            outcomes += "?" if error.values["hint"].code == "state_unit" else "R"
    return f"`{outcomes}`"


if __name__ == "__main__":
    print("| Table | Records | Stated | PGA alone, stated | Not stated | PGA alone, not stated |")
    print("|---" * 6 + "|")
    for table_name, table_records in list_tables(Path(sys.argv[1])):
        recorded = [imt for imt in IMTS if imt in table_records and table_records[imt].notna().any()]
        cells = [
            format_outcomes(table_records, imts, is_stated=is_stated)
            for is_stated in (True, False)
            for imts in (recorded, ["PGA"])
        ]
        print(f"| {table_name} | {len(table_records):,} | {' | '.join(cells)} |", flush=True)
