"""Scores that compare models with observations and with one another."""
