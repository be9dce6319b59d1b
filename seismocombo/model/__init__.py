"""The recipe, the fitted composite and its file."""
