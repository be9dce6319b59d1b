"""Fit a composite to a screened study: the median, then sigma, then the terms of particular locations.

`pipeline` runs the stages in order. The median comes from `anchored` (the default recipe) or `xu2004` (the
published one). `variability` and `nonergodic` are fitted to its residuals, and never change it.

Docstrings in this package use the notation of docs/method.md:

    y       a record's ln intensity
    f_k     the ln median of candidate k, and v_k its prior weight
    M       magnitude
    L       ln(Rrup + 5 km)
    T       period in s
    g(u)    exp(-u^2 / 2)
    clip(u) u limited to [0, 1]

A tuple of names, such as (imt, candidate), gives the axes of an array. "record" runs over all the records of
the study, "row" over those that have one intensity measure, and "point" over `Study.grid`. A "spread" is a
prior standard deviation, and a "root" of a covariance C is any matrix R with R R' = C. The constants of the
equations are fields of `core.priors.Priors`, and are written by their names.
"""
