#!/usr/bin/env bash
# Run the README's first command, which installs the newest OpenQuake. Run every command and job type on it.
# Usage: .ci/newest_engine.sh COMMAND, in a copy of the clone, which receives .venv and socal.
set -euo pipefail
cd "$(dirname "$0")/.."
clone=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
bash -c "$1"
export PATH="$clone/.venv/bin:$PATH" VIRTUAL_ENV="$clone/.venv"
python -c "from importlib.metadata import version; assert version('openquake.engine').startswith('3.26.')"
test -s socal/report.html -a -s socal/openquake/gmpe_logic_tree.xml

# Outside the clone, and before the test dependencies are installed.
mv socal "$scratch"
cd "$scratch"
seismocombo gmpes Boore
seismocombo ingest ridgecrest -o records.csv
awk 'NR % 20 == 1' records.csv > sample.csv
for command in assess validate; do
    seismocombo "$command" sample.csv -c BooreEtAl2014 -c ChiouYoungs2014 --imt PGA
done
printf 'mag,rjb,vs30\n7,10,400\n' > scenarios.csv
seismocombo predict socal/model.json scenarios.csv
seismocombo plot socal/model.json -o attenuation.png
seismocombo export socal/model.json --to table -o tables
seismocombo hazard socal/model.json "$clone/cli/risk/stations.ini" -o hazard 2>&1 | tee hazard.log
grep -q "Compiling OpenQuake" hazard.log

# These cover every patch, every job type under `hazard`, and `register` with plain `oq`.
cd "$clone"
uv pip install --quiet ".[test]"
pytest --quiet -p no:cacheprovider --basetemp "$scratch/pytest" \
    tests/exporting/engine_patches/test_defects.py \
    tests/exporting/hazard/test_calculation_modes.py \
    tests/exporting/hazard/test_epistemic_spread.py \
    tests/exporting/test_plain_oq.py -k "not release and not process_pool"
echo "Passed on OpenQuake 3.26."
