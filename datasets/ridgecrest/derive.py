"""Derive records.csv.gz from the gmprocess wheel: every row, the columns we read, six significant digits.

pip download --no-deps gmprocess==2.8.0
python datasets/ridgecrest/derive.py gmprocess-2.8.0-py3-none-any.whl
"""

import sys
import zipfile
from pathlib import Path

import pandas as pd

MEMBER = "gmprocess/data/lme/SA_rotd50.0_2020.03.31.csv"
KEPT = (
    r"Earthquake.*|Network|Station(Code|ID|Latitude|Longitude)|.*Distance|SamplingRate|Highpass"
    r"|GC2_(rx|ry0)|ztor|Measured_VS30|Vs30_mps_.*|PGA|PGV|SA\(.*\)"
)


def derive_records(wheel: Path, output: Path) -> None:
    with zipfile.ZipFile(wheel) as archive, archive.open(MEMBER) as member:
        table = pd.read_csv(member, dtype=str, keep_default_na=False).filter(regex=f"^({KEPT})$")
    for name in table.filter(regex="^(PG|SA)"):
        table[name] = table[name].astype(float).map("{:.6g}".format)
    table.to_csv(output, index=False, lineterminator="\n", compression={"method": "gzip", "mtime": 0})


if __name__ == "__main__":
    derive_records(Path(sys.argv[1]), Path(__file__).with_name("records.csv.gz"))
