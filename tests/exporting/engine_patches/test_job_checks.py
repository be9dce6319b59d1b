"""Jobs whose results the engine would get wrong, and which no patch can correct."""

from types import SimpleNamespace

import numpy as np
import pytest
from assertions import raises_input_error

from seismocombo.exporting.engine_patches.convolution import convolve_curves
from seismocombo.exporting.engine_patches.job_checks import check_amplified_outputs


@pytest.mark.parametrize("rock_levels", [[0.05, 20.0], [0.001, 0.5]])
def test_convolution_rejects_the_narrow_rock_levels_of_an_earlier_calculation(rock_levels):
    amplifier = SimpleNamespace(imtls={"PGA": rock_levels}, amplevels=[0.1, 1.0])
    with raises_input_error("rock_levels_too_narrow", low=0.005, high=10.0):
        convolve_curves(amplifier, b"A", "PGA", np.array([0.1, 0.01]))


@pytest.mark.parametrize("mode", ["classical_risk", "classical_damage"])
def test_a_classical_loss_job_with_an_amplification_file_is_rejected(mode):
    oq = SimpleNamespace(calculation_mode=mode, inputs={"amplification": "soil.csv", "job_ini": "job.ini"})
    with raises_input_error("unsupported_with_job_amplification"):
        check_amplified_outputs(oq, has_conditional_spectra=False)
