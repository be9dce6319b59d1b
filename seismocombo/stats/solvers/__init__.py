"""Regression solvers of the default recipe and of the non-ergodic terms."""
