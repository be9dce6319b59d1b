#!/usr/bin/env bash
# The shaking of a portfolio in one earthquake. Usage: run.sh OUTPUT_FOLDER
set -euo pipefail
study=$(dirname "$0")
output=${1:?Give a folder to write to.}

# A quick fit, to the larger earthquakes. Its report compares the residuals' correlation with published models.
seismocombo build ridgecrest --where "mag >= 5 and rrup < 200" -c "$study/../ridgecrest/gmpe_logic_tree.xml" \
    --recipe "$study/recipe.toml" --no-validation -o "$output"

# Fields that are conditioned on what stations recorded.
seismocombo hazard "$output/model.json" "$study/stations.ini" -o "$output/stations"

# AvgSA, with the composite and with a tree that wraps it in ModifiableGMPE. That tree names the model beside it.
cp "$study"/{average.ini,modified_tree.xml,sites.csv} "$output"
seismocombo hazard "$output/model.json" "$output/average.ini" --correlation baker_jayaram -o "$output/average"
