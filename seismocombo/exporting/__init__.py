"""The composite in hazard tools.

`gsim` and `avgsa_gsim` are the classes that run inside OpenQuake, and `registration` makes them known to it.
`logic_trees` edits logic trees, `writers` writes export directories, `engine_patches` holds every patch to
OpenQuake, and `hazard` runs a user's job.
"""
