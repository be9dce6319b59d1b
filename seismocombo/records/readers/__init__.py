"""Load the unparsed cells of a source: a DataFrame, a table file or a ShakeMap station list."""
