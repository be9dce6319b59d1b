"""Conversions of a prediction to another component or damping. They run inside OpenQuake too."""
