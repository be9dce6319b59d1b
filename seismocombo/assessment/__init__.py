"""Assess candidates against records (Xu 2004, chapter 2), and select those that enter a fit.

    `comparison`, `candidate_scores`         one intensity measure's errors and scores
    `ranking`, `pairs`, `localised_error`    the public tables made from them
    `partition`, `trends`, `residuals`       mixed-effects analysis of a candidate's or composite's residuals
    `correlation`                            the correlation of residuals between periods and between sites
    `selection`                              the selected candidates and their prior weights

A tuple of names, such as (candidate, row), gives the axes of an array. "record" runs over all the records of
the study, and "row" over those that have one intensity measure. docs/assessment.md defines the columns.
"""
