import numpy as np
import pytest
from assertions import raises_input_error

from seismocombo.core import imts


@pytest.mark.parametrize("name", ["MMI", "CAV(1.0)", "pga", "PGA(1.0)", "mag", ""])
@pytest.mark.parametrize(
    "look_up",
    [imts.get_imt_type, imts.get_unit, imts.get_period, lambda name: imts.get_spectral_positions([name])],
)
def test_an_unknown_measure_is_an_error(look_up, name):
    with raises_input_error("unknown_imt", imt=name):
        look_up(name)


def test_avgsa_has_a_unit_but_no_spectral_position():
    assert (imts.get_unit("AvgSA(1.0)"), imts.get_period("AvgSA(1.0)")) == ("g", None)
    with raises_input_error("imt_not_fitted", imt="AvgSA(1.0)"):
        imts.get_spectral_positions(["AvgSA(1.0)"])


def test_positions_are_ln_periods_and_pga_is_at_the_shortest():
    positions = imts.get_spectral_positions(["PGA", "SA(0.01)", "SA(2.0)", "PGV"])
    np.testing.assert_array_equal(positions[:3], np.log([0.01, 0.01, 2.0]))
    assert positions[3] > 100


def test_an_entry_defines_a_new_measure(monkeypatch):
    name = "CAV5"
    monkeypatch.setitem(
        imts.IMT_TYPES, name, imts.ImtType(name, "cumulative velocity", "g s", max_value=20.0)
    )
    assert imts.normalize_imts([name.lower(), "pga"]) == (name, "PGA")
    assert imts.get_unit(name) == "g s"
    assert np.diff(np.sort(imts.get_spectral_positions([name, "PGV", "PGA"]))).min() > 100
