"""Candidate GMPEs: OpenQuake's, bundled pools, logic trees, tables and the user's own functions."""

from seismocombo.candidates.candidate import Candidate, Pool
from seismocombo.candidates.evaluation import PoolValues, evaluate_pool
from seismocombo.candidates.loading import PoolLike, load_candidates
from seismocombo.candidates.openquake.hazardlib import import_hazardlib
from seismocombo.candidates.python.decorator import gmpe
from seismocombo.candidates.specs import deserialize_pool

__all__ = [
    "Candidate",
    "Pool",
    "PoolLike",
    "PoolValues",
    "deserialize_pool",
    "evaluate_pool",
    "gmpe",
    "import_hazardlib",
    "load_candidates",
]
