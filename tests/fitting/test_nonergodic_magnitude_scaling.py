"""The non-ergodic terms as functions of magnitude: their evaluation at nodes, and their monotonic limit."""

from dataclasses import replace

import numpy as np
import pytest

from seismocombo.model.terms.nonergodic.kernels import AxisCorrelations, Kernel, build_points
from seismocombo.model.terms.nonergodic.magnitude_scaling import MagnitudeScaling

MAGNITUDES = np.arange(4.0, 8.51, 0.125)
LOCATION = ["hypo_lon", "hypo_lat", "lon", "lat", "vs30"]


def compute_max_decrease(ln_medians):
    """Compute the largest decrease of `ln_medians` (site, magnitude, imt) between any two magnitudes."""
    return (np.maximum.accumulate(ln_medians, axis=1) - ln_medians).max(axis=1)


def compute_excess_decrease(model, sites, option="nonergodic"):
    table = sites.loc[sites.index.repeat(len(MAGNITUDES))].assign(mag=np.tile(MAGNITUDES, len(sites)))
    ergodic, nonergodic = (
        model.predict(table, **{option: flag})["ln_median"]
        .to_numpy()
        .reshape(len(sites), len(MAGNITUDES), -1)
        for flag in (False, True)
    )
    return (compute_max_decrease(nonergodic) - compute_max_decrease(ergodic)).max()


def replace_terms(model, **changes):
    terms = model.equation.stations, replace(model.equation.nonergodic, **changes)
    return replace(model, equation=replace(model.equation, terms=terms))


@pytest.mark.parametrize("distance", ["rrup", "rjb", None])
def test_median_does_not_decrease_with_magnitude(located_model, located_records, distance):
    sites = located_records.nsmallest(60, "rrup")[LOCATION].reset_index(drop=True)
    if distance:
        sites[distance] = np.resize([0.0, 2.0, 8.0, 30.0], len(sites))
    assert compute_excess_decrease(located_model, sites) < 0.02


def test_limit_holds_for_terms_of_any_size(located_model, located_records):
    sites = located_records.iloc[::40][LOCATION].assign(rrup=3.0, vs30=1100.0, hypo_depth=8.0)
    model = replace_terms(located_model, weights=10 * located_model.equation.nonergodic.weights)
    assert compute_excess_decrease(replace_terms(model, scaling=None), sites) > 0.3
    assert compute_excess_decrease(model, sites) < 0.02


def test_limit_changes_only_a_decrease_beyond_the_allowance():
    allowances = np.array([[[0.0, 0.0], [0.1, 1.0], [0.1, 2.0]]])
    scaling = MagnitudeScaling(np.array([6.0, 7.0, 8.0]), np.array([0.0, 100.0]), allowances, 0.0, "", 1.0)
    mag, rrup = np.tile([5.0, 6.5, 7.0, 7.5, 9.0], 2), np.repeat([0.0, 100.0], 5)
    terms = np.zeros((3, 3, 1, 10))
    terms[2] = np.array([0.5, 0.0, 0.6])[:, None, None]
    source, site, path = scaling.interpolate_terms(terms, [0], mag, rrup)[:, 0]
    assert path == pytest.approx([0.5, 0.25, 0.0, 0.3, 0.6] * 2)
    assert source == pytest.approx([0.0, 0.2, 0.4, 0.1, 0.0, *[0.0] * 5])
    assert not site.any()


@pytest.mark.parametrize(("source_count", "site_count"), [(1, 1), (1, 300), (300, 1), (20, 20), (300, 300)])
def test_terms_at_the_nodes_match_direct_evaluation(located_model, located_records, source_count, site_count):
    terms, count = located_model.equation.nonergodic, 400
    sources = located_records.iloc[3 * (np.arange(count) % source_count)]
    sites = located_records.iloc[np.arange(count) * site_count // count]
    scenarios = {name: sources[name].to_numpy() for name in ("mag", "hypo_lon", "hypo_lat", "hypo_depth")}
    scenarios |= {name: sites[name].to_numpy() for name in ("lon", "lat", "vs30", "rrup")}
    magnitudes, bands = terms.scaling.magnitudes, np.array([0])
    at_nodes = terms.compute_posterior(build_points(scenarios), [2, 0], bands, len(magnitudes))[0]
    for index in (1, len(magnitudes) - 1):
        points = build_points(scenarios | {"mag": np.full(count, magnitudes[index])})
        assert np.abs(at_nodes[:, index] - terms.compute_posterior(points, [2, 0], bands)[0]).max() < 1e-5


def test_earthquakes_above_the_corner_magnitude_are_alike():
    points = {"mag": np.array([3.0, 4.5, 7.0, 8.5])}
    kernel = Kernel("magnitude", None, "mag", 0.8, corner_magnitude=5.5)
    correlations = AxisCorrelations(points, points).compute_dense(kernel)
    assert correlations[0, 1] < 0.3
    assert correlations[2, 3] > 0.98


def test_station_terms_do_not_decrease_with_magnitude(located_model, located_records):
    sites = located_records.drop_duplicates("station_id")[["station_id", "vs30"]][:12]
    sites = sites.assign(rjb=np.resize([0.0, 3.0, 30.0], len(sites)))
    stations = located_model.equation.stations
    terms = np.broadcast_to(np.interp(stations.magnitudes, [5.0, 9.0], [1.0, -1.0]), stations.terms.shape)
    unlimited, limited = (
        replace(located_model, equation=replace(located_model.equation, terms=(changed,)))
        for changed in (replace(stations, terms=terms, scaling=None), replace(stations, terms=terms))
    )
    assert compute_excess_decrease(unlimited, sites, "station_terms") > 0.3
    assert compute_excess_decrease(limited, sites, "station_terms") < 0.02
