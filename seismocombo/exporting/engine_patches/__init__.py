"""Patches to OpenQuake. `registry` lists them all, and the other modules hold the replacement code.

No module here imports OpenQuake at its top level. The import hook imports this package while hazardlib is
loading, so such an import would be circular.
"""
