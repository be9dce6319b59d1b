"""Sigma and the station terms, both fitted to one `Partition` of the median's residuals."""
