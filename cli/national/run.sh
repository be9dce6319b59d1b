#!/usr/bin/env bash
# From one table of three tectonic settings to a national logic tree. Usage: run.sh OUTPUT_FOLDER
# The records, the sources and the accepted tree are invented.
set -euo pipefail
study=$(dirname "$0")
output=${1:?Give a folder to write to.}

# A composite for each setting, with shared site terms. The slab has three earthquakes, and gets its pool's average.
seismocombo build "$study/records.csv" -o "$output"

# What 40% of each region's weight does to the hazard, beside the accepted tree.
seismocombo hazard "$output"/*/model.json "$study/job.ini" --weight 0.4 --sigma-mu-floor 0.15 -o "$output/hazard"

# The tree to hand over, with branches that also differ in scaling.
seismocombo export "$output"/*/model.json --tree "$study/gmpe_logic_tree.xml" \
    --weight 0.4 --sigma-mu-floor 0.15 --scaling -o "$output/tree"
