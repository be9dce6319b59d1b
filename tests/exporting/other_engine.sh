#!/usr/bin/env bash
# Test the GMPE class in a user's own engine, where seismocombo is installed without its dependencies.
# That engine has Python 3.11, the oldest on which the class must load.
# Usage: tests/exporting/other_engine.sh [VERSION]
set -euo pipefail
cd "$(dirname "$0")/../.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
PYENV_VERSION=3.11 python3.11 -m venv "$scratch/engine"
python="$scratch/engine/bin/python"

"$python" -m pip install --quiet --no-compile --no-deps "openquake.engine==${1:-3.26.*}" .
# Everything that the engine requires but gdal, which has no wheel and which no hazard job uses.
"$python" - > "$scratch/requirements.txt" <<'END'
from importlib.metadata import requires
print(*(line for line in requires("openquake.engine") if not line.startswith("gdal")), sep="\n")
END
"$python" -m pip install --quiet --no-compile --no-warn-conflicts --requirement "$scratch/requirements.txt"

export_directory="$PWD/tests/model/saved/format-2-export"
cd "$scratch"
# Nothing below needs the engine's compiled functions, which take over a minute to build.
export HOME="$scratch" NUMBA_DISABLE_JIT=1
unset PYTHONDONTWRITEBYTECODE
"$python" -m seismocombo.exporting.registration
"$python" - "$export_directory/gmpe_logic_tree.xml" <<'END'
import sys

import numpy as np
import openquake.calculators.base
from openquake.hazardlib import contexts, geo, gsim_lt, site, source

gsims = [branch.gsim for branch in gsim_lt.GsimLogicTree(sys.argv[1]).branches]
maker = contexts.simple_cmaker(gsims, ["SA(0.5)"])
rupture = {"lon": -117.5, "lat": 35.7, "dep": 9, "mag": 6.5, "rake": 0, "strike": 0, "dip": 90}
sites = site.SiteCollection([site.Site(geo.Point(-117.67, 35.62), 400.0, 350.0, 1.3, vs30measured=False)])
context = maker.gen_contexts([([source.rupture.build_planar_rupture_from_dict(rupture)], sites)], -1)
medians = np.exp(maker.get_mean_stds(list(context))[0])
assert ((medians > 0.1) & (medians < 1)).all(), medians
END

# The tests only hide the package. Here it is really removed, with its registration left behind.
"$python" -m pip uninstall --quiet --yes seismocombo
output=$("$python" -W ignore -c "import openquake.commands.__main__" 2>&1)
test -z "$output" || { echo "$output"; exit 1; }
echo "Passed on Python 3.11."
