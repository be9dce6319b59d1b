"""The studies of Xu (2004), one module per chapter. `benchmarks/thesis_studies.py` runs them."""
