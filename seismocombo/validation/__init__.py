"""Prediction error on earthquakes that are held out of the fit, for the composite and its baselines."""
