"""Importing OpenQuake compiles nothing, and leaves numba enabled for the engine and the user."""

import os
import subprocess
import sys

import pytest

SCRIPT = """
import os, numba, numpy as np
from seismocombo.candidates import import_hazardlib
njit = numba.njit
geodetic = import_hazardlib().geo.geodetic
from openquake.baselib.performance import split_slices

assert not split_slices.signatures and not geodetic.fast_azimuth.signatures
assert numba.njit is njit and not numba.config.DISABLE_JIT
assert not {"NUMBA_DISABLE_JIT", "OPENBLAS_NUM_THREADS"} & set(os.environ)

# The user's code compiles, and may call the engine's; an integer is cast as the declared signature says.
assert numba.njit(lambda ids: split_slices(ids, 2)[-1, -1])(np.uint32([1, 1, 2, 2, 3])) == 5
assert [str(types[1]) for types in split_slices.signatures] == ["uint32"]
assert split_slices(np.uint32([1, 1, 2]), 2)[-1, -1] == 3 and len(split_slices.signatures) == 1
"""


@pytest.mark.slow
def test_compilation_is_deferred_and_numba_stays_enabled(tmp_path):
    unset = ("NUMBA_DISABLE_JIT", "OPENBLAS_NUM_THREADS")
    environment = {name: value for name, value in os.environ.items() if name not in unset}
    environment["NUMBA_CACHE_DIR"] = str(tmp_path)
    result = subprocess.run([sys.executable, "-c", SCRIPT], env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
