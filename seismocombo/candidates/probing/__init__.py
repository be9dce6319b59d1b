"""Probing: evaluating a relation at fixed scenarios to validate it and to find what it supports."""
