"""The `Study`: records with every candidate evaluated on them and on a grid of scenarios."""
