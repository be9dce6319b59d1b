"""The review of fitted models: their sensitivity to omissions, and their comparison with one another."""
