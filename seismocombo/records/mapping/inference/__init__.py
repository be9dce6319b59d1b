"""Infer the roles of the columns that no map names, from their headers and their values."""
