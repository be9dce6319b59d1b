#!/usr/bin/env bash
# Design spectra for one site that has no records, but an analysis of its response. Usage: run.sh OUTPUT_FOLDER
set -euo pipefail
study=$(dirname "$0")
output=${1:?Give a folder to write to.}
site=(--amplification "$study/amplification.csv")

# Quick fits of the horizontal motion and of V/H. For design, use every record and the whole pool, and validate.
seismocombo build ridgecrest --where "mag >= 5 and rrup < 200" -c "$study/../ridgecrest/gmpe_logic_tree.xml" \
    --recipe "$study/recipe.toml" --no-validation -o "$output"
seismocombo build "$study/records.csv" --component V/H -c StewartEtAl2016VH -c BozorgniaCampbell2016VH \
    --recipe "$study/recipe.toml" --no-validation -o "$output/ratio"

# For comparison, OpenQuake's own convolution, which keeps the ergodic sigma on rock.
seismocombo hazard "$output/model.json" "$study/convolution.ini" -o "$output/convolution"

# Nonlinear soil on single-station sigma, at 5% damping: curves, disaggregation and conditional spectra.
seismocombo hazard "$output/model.json" "$study/site.ini" "${site[@]}" --component RotD100 -o "$output/site"

# The same at 2% damping, and the vertical motion at both dampings.
seismocombo hazard "$output/model.json" "$study/design.ini" "${site[@]}" --component RotD100 --damping 0.02 \
    -o "$output/horizontal-0.02"
for damping in 0.05 0.02; do
    seismocombo hazard "$output/model.json" "$study/design.ini" "${site[@]}" \
        --vertical-ratio "$output/ratio/model.json" --damping "$damping" -o "$output/vertical-$damping"
done

# One table of the composite's four mean spectra, which are the rows with a blank fractile.
awk -F, 'NR == 1 || ($1 == "composite" && $4 == "")' \
    "$output"/{site,horizontal-0.02,vertical-0.05,vertical-0.02}/hazard_spectra.csv > "$output/design_spectra.csv"
