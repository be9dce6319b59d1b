"""Shared foundations: the registries of columns and intensity measures, errors, history, priors and I/O."""
