"""The interactive explorer: `values` evaluates a composite on a grid, and `page` embeds it with BokehJS."""
