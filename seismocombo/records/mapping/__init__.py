"""Map the headers, units and codes of a source to the standard columns."""
