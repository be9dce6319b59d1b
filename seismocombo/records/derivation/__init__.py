"""Derive missing predictors from published relations and the rupture geometry."""
