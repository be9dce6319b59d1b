"""The data cleaning that needs candidates: tectonic region, admission, units, outliers and truncation.

`preparation.prepare_study` runs the steps that build a `Study`. `outlier_screening.screen_records` runs
those that every fit repeats on its own training records.
"""
