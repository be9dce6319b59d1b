"""Resampling of groups of rows, such as the records of one earthquake."""
