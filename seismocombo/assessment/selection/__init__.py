"""Select the candidates that enter a fit, and compute their prior weights.

`prior_weights` runs the steps. Each records its reasons as `Message`s, which are rendered in the final table.
"""
