#!/usr/bin/env bash
# From invented records of small induced earthquakes to hazard curves. Usage: run.sh OUTPUT_FOLDER
set -euo pipefail
study=$(dirname "$0")
output=${1:?Give a folder to write to.}

mkdir -p "$output"
python "$study/invent_records.py" > "$output/invented_records.csv"

# Fit the composite, score it on held-out earthquakes and write its report.
seismocombo build "$output/invented_records.csv" -c induced --recipe "$study/recipe.toml" -o "$output"

# Run the job with the composite and with its own GMPEs.
seismocombo hazard "$output/model.json" "$study/job.ini" -o "$output/hazard"
