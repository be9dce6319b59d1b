"""Disaggregation, conditional spectra, scenarios, amplification, AvgSA and several models, on the engine."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from assertions import raises_input_error
from engine_calls import run_plans
from hazard_jobs import (
    CONDITIONAL_SPECTRUM,
    CRUST,
    DISAGGREGATION,
    LOSSES,
    RUPTURE,
    SCENARIO,
    build_loss_files,
    build_tree_xml,
    replace_in_file,
    snapshot_directory,
    write_job,
    write_point_job,
)
from scipy import stats

import seismocombo as sc
from seismocombo.candidates import import_hazardlib
from seismocombo.exporting.hazard import HazardPlan

pytestmark = pytest.mark.slow

SITE = {"sites": "-117.67 35.62"}
SITES = [(-117.67, 35.62), (-117.6, 35.65), (-117.37, 35.76)]
STATIONS = pd.DataFrame(
    {
        "STATION_ID": ["near", "same", "felt"],
        "LONGITUDE": [-117.62, -117.67, -117.39],
        "LATITUDE": [35.66, 35.62, 35.75],
        "PGA_VALUE": [0.5, 0.2, 0.6],
        "PGA_LN_SIGMA": [0.0, 0.0, 0.7],
        "SA(1.0)_VALUE": [0.1, 0.3, 0.2],
        "SA(1.0)_LN_SIGMA": [0.2, 0.0, 0.5],
    }
)
SPECTRAL_IMTS = ["PGA", "SA(0.2)", "SA(0.5)", "SA(1.0)"]
# The weights and epsilons of three branches.
WEIGHTS, EPSILONS = np.array([0.184806, 0.630388, 0.184806]), np.array([-1.644854, 0, 1.644854])
AVGSA_GMPE = (
    '[GenericGmpeAvgSA]\ngmpe_name = "BooreEtAl2014"\navg_periods = [0.2, 0.6, 1.0]\ncorr_func = "akkar"'
)


def build_level_parameters(imts, count=30):
    return {"intensity_measure_types_and_levels": dict.fromkeys(imts, np.geomspace(0.005, 5, count).tolist())}


class Plans(dict):
    """Hazard plans by name, each with a job in a subdirectory of that name."""

    def __init__(self, directory, model):
        self.directory, self.model = directory, model

    def add(self, name, parameters, *, model=None, write=write_point_job, files=(), **options):
        """Add the plan `name`, whose job has `parameters` and extra `files`, and whose tree has `options`."""
        self[name] = HazardPlan(model or self.model, write(self.directory / name, **parameters), **options)
        for file, text in dict(files).items():
            (self.directory / name / file).write_text(text)


def add_disaggregation_plans(plans, nonergodic_file):
    """Add to `plans` the cases of disaggregation and conditional spectra."""
    plans.add(
        "one rupture",
        DISAGGREGATION
        | CONDITIONAL_SPECTRUM
        | SITE
        | build_level_parameters(SPECTRAL_IMTS)
        | {"poes": "0.1 0.9"},
    )
    binned = DISAGGREGATION | {
        "distance_bin_width": 20,
        "disagg_outputs": "Mag_Dist_Eps",
        "num_epsilon_bins": 4,
    }
    binned |= {"gsim_logic_tree_file": None, "rupture_mesh_spacing": 10, "width_of_mfd_bin": 0.4}
    plans.add("bins", binned, write=write_job)
    stated = {"intensity_measure_types_and_levels": None, "poes": None, "iml_disagg": {"PGA": 0.2}}
    plans.add("epsilon star", binned | stated | {"epsilon_star": "true"}, write=write_job)
    for name, parameters in {"exclusive": DISAGGREGATION, "exclusive spectrum": CONDITIONAL_SPECTRUM}.items():
        plans.add(name, parameters | SITE | {"gsim_logic_tree_file": None})
        exclusive = '<sourceGroup src_interdep="mutex" srcs_weights="1" grp_probability="0.5"'
        replace_in_file(plans.directory / name / "sources.xml", "<sourceGroup", exclusive)
        replace_in_file(plans.directory / name / "sources.xml", 'id="point"', 'id="point:1"')
    far = {"sites": "-77.67 35.62", "gsim_logic_tree_file": None, "truncation_level": 9, "poes": "0.02"}
    far |= CONDITIONAL_SPECTRUM | build_level_parameters(SPECTRAL_IMTS) | {"imt_ref": "SA(1.0)"}
    for name, samples in {"far": None, "far maps": 30}.items():
        plans.add(name, far, model=nonergodic_file, nonergodic=True, samples=samples)
        replace_in_file(plans.directory / name / "sources.xml", "-117.5", "-77.5")
    plans.add("no reference", CONDITIONAL_SPECTRUM | {"imt_ref": "SA(0.3)"})


def add_scenario_plans(plans, nonergodic_file, boore_file, station, vs30):
    """Add to `plans` the scenario cases, with and without station data."""
    three_sites = SCENARIO | {"sites": ", ".join(f"{lon} {lat}" for lon, lat in SITES)}
    many_fields = {"number_of_ground_motion_fields": 2000, "truncation_level": 9}
    plans.add("scenario", three_sites | many_fields | {"sites": three_sites["sites"] + ", -110 35"})
    city = {"sites": None, "region": "-118 35, -117 35, -117 36, -118 36", "region_grid_spacing": 3}
    plans.add("city", SCENARIO | city | {"gsim_logic_tree_file": None, "number_of_ground_motion_fields": 1})
    plans.add(
        "nonergodic", three_sites | {"gsim_logic_tree_file": None}, model=nonergodic_file, nonergodic=True
    )
    plans.add("station", SCENARIO | SITE | {"reference_vs30_value": round(vs30)}, station=station)
    with_stations, files = (
        three_sites | {"station_data_file": "s.csv"},
        {"s.csv": STATIONS.to_csv(index=False)},
    )
    single_gmpe = {"gsim_logic_tree_file": None, "gsim": "BooreEtAl2014"}
    plans.add("conditioned", with_stations | many_fields, files=files)
    plans.add("conditioned candidate", with_stations | single_gmpe, files=files, model=boore_file)
    # Some ruptures are too far from the site and some too small, among those that are evaluated together.
    events = {"calculation_mode": "event_based", "ses_per_logic_tree_path": 20, "maximum_distance": 40}
    events |= single_gmpe | SITE | {"minimum_magnitude": 5.4, "rupture_mesh_spacing": 10}
    plans.add("events", events, write=write_job, model=boore_file, branches=1)
    plans.add(
        "conditioned maps", with_stations | single_gmpe, files=files, model=nonergodic_file, nonergodic=True
    )
    plans.add(
        "conditioned shifts", with_stations, files=files, model=nonergodic_file, nonergodic=True, branches=3
    )
    plans.add("conditioned average", with_stations | {"intensity_measure_types": "AvgSA(0.6)"}, files=files)
    plans.add("conditioned station", with_stations | SITE, files=files, station=station)
    losses = LOSSES | {"calculation_mode": "scenario_risk", "intensity_measure_types": None}
    plans.add("losses", three_sites | losses, files=build_loss_files(-117.6, 35.65, "SA(0.2)"))
    plans.add("great", three_sites | {"rupture_dict": RUPTURE | {"mag": 9.2}})
    plans.add("tiny rupture", three_sites | {"rupture_dict": RUPTURE | {"mag": 2.0}})
    plans.add("tiny", {"gsim_logic_tree_file": None})
    replace_in_file(
        plans.directory / "tiny" / "sources.xml",
        ">0.02</occurRates><magnitudes>6.5",
        ">1 1</occurRates><magnitudes>2 6.5",
    )
    plans.add(
        "json", three_sites | {"rupture_dict": None, "rupture_model_file": "r.json"}, files={"r.json": "{}"}
    )


def add_amplification_plans(plans, nonergodic_file):
    """Add to `plans` the cases with site amplification."""
    soil = {"sites": None, "site_model_file": "sites.csv", "amplification_csv": "soil.csv"}
    files = {
        "sites.csv": "lon,lat,vs30,vs30measured,z1pt0,z2pt5,ampcode\n-117.67,35.62,400,0,-999,-999,A\n",
        "soil.csv": "#,,,vs30_ref=400\nampcode,PGA,SA(1.0),sigma_PGA,sigma_SA(1.0)\nA,1.5,2,0.1,0.3\n",
    }
    curves = soil | build_level_parameters(["PGA", "SA(1.0)"], 60) | {"soil_intensities": "0.1 0.3 1.0"}
    plans.add("convolution", curves | {"truncation_level": 9}, files=files)
    narrow_levels = {"intensity_measure_types_and_levels": {"PGA": [0.1, 0.3], "SA(1.0)": [0.1, 0.3]}}
    plans.add("short rock levels", curves | narrow_levels | {"truncation_level": 9}, files=files)
    plans.add("no soil levels", soil | build_level_parameters(["PGA"]), files=files)
    site = {"imt": ["PGA"], "amplification": 2.0, "sigma_ln": 0.1, "reference_vs30": 760}
    rock = SITE | build_level_parameters(["PGA"]) | {"reference_vs30_value": 760}
    plans.add("soil beside rock", rock, amplification=pd.DataFrame(site), weight=0.4)
    plans.add("amplified scenario", SCENARIO | soil, files=files)
    plans.add("amplified twice", curves, files=files, model=nonergodic_file, nonergodic=True)
    plans.add("amplified disaggregation", curves | DISAGGREGATION, files=files)


def add_avgsa_plans(plans, boore_file):
    """Add to `plans` the cases that request AvgSA."""
    tree = {"gmpe_logic_tree.xml": build_tree_xml({CRUST: [(AVGSA_GMPE, 1)]})}
    plans.add("wrapped", build_level_parameters(["AvgSA"]), model=boore_file, files=tree)
    plans.add("other periods", build_level_parameters(["AvgSA"]), files=tree, avg_periods=[0.2, 1.0])
    tree = {"gmpe_logic_tree.xml": build_tree_xml({CRUST: [("BooreEtAl2014", 1)]})}
    plans.add(
        "unwrapped",
        build_level_parameters(["PGA", "AvgSA(0.5)"]),
        model=boore_file,
        files=tree,
        avg_band=[0.4, 2, 2],
    )
    options = {"model": boore_file, "avg_band": [0.45, 1.9, 7], "correlation": "akkar"}
    plans.add("akkar", build_level_parameters(["AvgSA(0.5)"]), files=tree, **options)
    plans.add(
        "blended",
        build_level_parameters(["AvgSA(0.5)"]) | {"gsim_logic_tree_file": "mine/gmpe_logic_tree.xml"},
        **options,
    )
    original_tree = plans.directory / "akkar" / "gmpe_logic_tree.xml"
    sc.export(
        sc.Composite.load(boore_file), plans.directory / "blended" / "mine", tree=original_tree, weight=0.5
    )


def add_logic_tree_plans(plans, model, boore_file):
    """Add to `plans` the cases with several regions, weights or collapsed branch sets."""

    def add_two_regions(
        name, crust=(("AkkarEtAlRjb2014", 1),), volcanic=(("BooreEtAl2014", 1),), job=(), **options
    ):
        tree = build_tree_xml({CRUST: crust, "Volcanic": volcanic})
        plans.add(name, dict(job), files={"gmpe_logic_tree.xml": tree}, **options)
        sources = plans.directory / name / "sources.xml"
        [group] = re.findall("<sourceGroup.*</sourceGroup>", sources.read_text(), re.DOTALL)
        replace_in_file(
            sources, group, group + group.replace(CRUST, "Volcanic").replace('"point"', '"other"')
        )

    add_two_regions("one region")
    add_two_regions("two regions", model=[boore_file, plans.model], region=["Volcanic", CRUST])
    add_two_regions("weighted", weight=0.4)
    weights_by_imt = (
        '<uncertaintyWeight>0.5</uncertaintyWeight><uncertaintyWeight imt="PGA">{}</uncertaintyWeight>'
    )
    uneven = [("AkkarEtAlRjb2014", 0.9), ("SadighEtAl1997", 0.1)]
    volcanic = [("BooreEtAl2014", weights_by_imt.format(0.7)), ("CauzziEtAl2014", weights_by_imt.format(0.3))]
    add_two_regions("weights by measure", uneven, volcanic, weight=1e-6)
    collapsing = {"collapse_gsim_logic_tree": "s0 s1"}
    add_two_regions("collapsed", volcanic, uneven, collapsing, weight=1e-6)
    for name, job in {
        "other region collapsed": {"collapse_gsim_logic_tree": "s1"},
        "none collapsed": {},
    }.items():
        add_two_regions(name, uneven, uneven, job)
    averaging = collapsing | build_level_parameters(["AvgSA(0.5)"])
    add_two_regions("collapsed average", uneven, uneven, averaging, weight=1e-6, avg_band=[0.4, 2, 3])
    for name, options in {"same": {}, "other branches": {"branches": 5}, "twice": {"weight": 0.4}}.items():
        plans.add(name, {"gsim_logic_tree_file": "mine/gmpe_logic_tree.xml"}, **options)
        sc.export(model, plans.directory / name / "mine")
    plans["other model"] = replace(plans["same"], model=boore_file)
    plans["no sources"] = replace(plans["same"], model=[plans.model, boore_file], region=[CRUST, "Volcanic"])


@pytest.fixture(scope="module")
def engine_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("engine")


@pytest.fixture(scope="module")
def outcomes(
    compiled_engine, engine_directory, small_model, small_records, located_model, model_file, tmp_path_factory
):
    """Run every plan of this module in one engine process, and return the outcomes by name."""
    plans = Plans(tmp_path_factory.mktemp("kinds"), model_file)
    nonergodic_file, boore_file = plans.directory / "nonergodic.json", plans.directory / "boore.json"
    located_model.save(nonergodic_file)
    sc.combine(small_records, ["BooreEtAl2014"], sc.Recipe(adjust=False)).save(boore_file)
    add_disaggregation_plans(plans, nonergodic_file)
    add_scenario_plans(plans, nonergodic_file, boore_file, *small_records.loc[0, ["station_id", "vs30"]])
    add_amplification_plans(plans, nonergodic_file)
    add_avgsa_plans(plans, boore_file)
    add_logic_tree_plans(plans, small_model, boore_file)
    before = snapshot_directory(plans.directory)
    results = run_plans(dict(plans), engine_directory)
    assert snapshot_directory(plans.directory) == before
    return results


def read_engine_table(engine_directory, case, pattern, tree="composite"):
    [file] = (engine_directory / "outputs" / case / tree).glob(pattern)
    return pd.read_csv(file, skiprows=1)


def predict_at_sites(model, coordinates, imts, *, point=False, vs30=400.0, **options):
    """Predict with `model` at `coordinates`, for the `point` source or else the scenario's rupture."""
    hazardlib = import_hazardlib()
    mesh = hazardlib.geo.Mesh(*np.array(coordinates).T)
    centre = hazardlib.geo.Point(RUPTURE["lon"], RUPTURE["lat"], 10 if point else RUPTURE["dep"])
    rhypo, repi = (centre.distance_to_mesh(mesh, with_depths) for with_depths in (True, False))
    table = {"rrup": rhypo, "rjb": repi, "ztor": 10.0, "width": 0.01}
    if not point:
        surface = hazardlib.source.rupture.build_planar_rupture_from_dict(RUPTURE).surface
        table = {"rrup": surface.get_min_distance(mesh), "rjb": surface.get_joyner_boore_distance(mesh)}
        table |= {"ztor": surface.get_top_edge_depth(), "width": surface.get_width()}
    table |= {"mag": 6.5, "rake": 0, "dip": 90, "vs30": vs30, "hypo_depth": centre.depth, "rhypo": rhypo}
    table |= {"lon": mesh.lons, "lat": mesh.lats, "hypo_lon": centre.x, "hypo_lat": centre.y}
    predicted = model.predict(pd.DataFrame(table).assign(**options.pop("columns", {})), imts=imts, **options)
    return {name: values.to_numpy() for name, values in predicted.items()}


def compute_point_source_branches(model, imts):
    """Compute ln median (branch, imt) and sigma (imt) of `model` for the point source at the first site."""
    predicted = predict_at_sites(model, SITES[:1], imts, point=True)
    return predicted["ln_median"] + EPSILONS[:, None] * predicted["sigma_mu"], predicted["sigma"][0]


def test_conditional_spectrum_of_one_rupture_matches_the_closed_form(outcomes, small_model):
    tables = outcomes["one rupture"]
    spectra = tables.get_conditional_spectra().query("tree == 'composite'")
    level = tables.side_by_side().query("imt == 'SA(0.5)'")["composite"].iloc[0]
    ln_median, sigma = compute_point_source_branches(small_model, SPECTRAL_IMTS)
    epsilon = (np.log(level) - ln_median[:, [2]]) / sigma[2]
    shares = WEIGHTS * stats.truncnorm.sf(epsilon[:, 0], -3, 3)
    # The rupture is expected once in the investigation time.
    assert -np.expm1(-shares.sum()) == pytest.approx(0.1, rel=0.05)
    from openquake.hazardlib import cross_correlation, imt

    rho = cross_correlation.BakerJayaram2008().get_cross_correlation_mtx(
        list(map(imt.from_string, SPECTRAL_IMTS))
    )[2]
    means = ln_median + rho * epsilon * sigma
    mean = np.average(means, 0, shares)
    spread = np.sqrt(np.average((means - mean) ** 2, 0, shares) + (1 - rho**2) * sigma**2)
    reached = spectra.query("poe == 0.1")
    assert reached["median"].to_numpy() == pytest.approx(np.exp(mean), rel=1e-3)
    assert reached["sigma"].to_numpy() == pytest.approx(spread, abs=1e-3)
    assert reached["median"].iloc[2] == pytest.approx(level, rel=1e-9)
    # No level has an exceedance probability of 0.9.
    assert spectra.query("poe == 0.9")["median"].isna().all()
    assert list(tables.compare_conditional_spectra())[-3:] == ["composite", "original", "ratio"]


@pytest.mark.parametrize("case", ["far", "far maps"])
def test_far_from_all_records_the_conditional_spectrum_is_the_ergodic_one(outcomes, case):
    ratios = outcomes[case].compare_conditional_spectra()["nonergodic_ratio"].to_numpy()
    assert ratios[-1] == pytest.approx(1, abs=0.05)
    # Samples approximate the branches, whose shape is itself the ergodic one only to 1%.
    branch_ratios = outcomes["far"].compare_conditional_spectra()["nonergodic_ratio"].to_numpy()
    assert ratios == pytest.approx(ratios[-1] if case == "far" else branch_ratios, abs=0.01)
    sigmas = outcomes[case].get_conditional_spectra().pivot(index="imt", columns="tree", values="sigma")
    assert sigmas["nonergodic"].to_numpy() == pytest.approx(sigmas["composite"].to_numpy(), abs=0.01)


def test_disaggregation_of_one_rupture_is_independent_of_the_bins(outcomes, small_model):
    [row] = (
        outcomes["one rupture"]
        .get_disaggregation()
        .query("tree == 'composite' and imt == 'PGA'")
        .itertuples()
    )
    ln_median, sigma = compute_point_source_branches(small_model, ["PGA"])
    min_epsilon = (np.log(row.level) - ln_median[:, 0]) / sigma
    shares = WEIGHTS * stats.truncnorm.sf(min_epsilon, -3, 3)
    epsilon = np.average(stats.truncnorm.mean(min_epsilon, 3), weights=shares)
    assert (row.mean_mag, row.mean_rrup, row.mean_epsilon) == pytest.approx((6.5, 20.36, epsilon), rel=2e-3)
    bins = outcomes["one rupture"].get_disaggregation_bins().query("tree == 'composite' and imt == 'PGA'")
    # The job requests only the magnitude disaggregation from the engine.
    assert (bins["epsilon"].max(), bins["mean_epsilon"].max()) == pytest.approx((2, epsilon), rel=2e-3)
    assert (row.modal_mag, row.modal_rrup, row.modal_share) == pytest.approx((6.5, 20.36, 1), rel=2e-3)


@pytest.mark.parametrize("case", ["bins", "epsilon star"])
def test_disaggregation_bins_match_the_engine(outcomes, engine_directory, case):
    actual = outcomes[case].get_disaggregation_bins().query("imt == 'PGA' and lon == -117.37")
    expected = read_engine_table(engine_directory, case, "Mag_Dist_Eps-mean-1_*.csv").query("imt == 'PGA'")
    rates = -np.log1p(-expected.set_index(["mag", "dist", "eps"])["mean"])
    shares = actual.set_index(["mag", "rrup", "epsilon"])["share"].reindex(rates.index, fill_value=0)
    assert (rates > 0).sum() > 10
    assert shares.to_numpy() == pytest.approx((rates / rates.sum()).to_numpy(), abs=1e-4)
    assert actual["level"].to_numpy() == pytest.approx(expected["iml"].iloc[0], rel=1e-4)
    [summary] = outcomes[case].get_disaggregation().query("imt == 'PGA' and lon == -117.37").itertuples()
    assert summary.modal_share == pytest.approx(shares.groupby(["mag", "dist"]).sum().max())
    for name, width in {"mag": 0.5, "rrup": 20, "epsilon": 1.5}.items():
        assert getattr(summary, f"mean_{name}") == pytest.approx(
            actual[name] @ actual["share"], abs=width / 4
        )


def test_mutually_exclusive_ruptures_are_disaggregated_only_by_the_engine(outcomes, engine_directory):
    assert outcomes["exclusive"].get_disaggregation().empty
    assert read_engine_table(engine_directory, "exclusive", "Mag-mean-*")["mean"].max() > 0.01


def assert_fields(fields, expected, rows=slice(None)):
    for name in ("ln_median", "sigma", "sigma_mu"):
        assert getattr(fields, name)[rows] == pytest.approx(expected[name], abs=1e-3), name


def test_scenario_distribution_matches_predict(outcomes, small_model, located_model, small_records):
    imts, fields = ["PGA", "SA(1.0)"], outcomes["scenario"].runs["composite"]
    assert_fields(fields, predict_at_sites(small_model, SITES, imts), slice(3))
    assert np.isnan(fields.ln_median[3]).all()
    for tree, fields in outcomes["nonergodic"].runs.items():
        assert_fields(fields, predict_at_sites(located_model, SITES, imts, nonergodic=tree == "nonergodic"))
    station, vs30 = small_records.loc[0, ["station_id", "vs30"]]
    expected = predict_at_sites(
        small_model, SITES[:1], imts, vs30=vs30, station_terms=True, columns={"station_id": station}
    )
    assert_fields(outcomes["station"].runs["composite"], expected)


def test_a_scenario_may_have_over_a_thousand_sites(outcomes):
    assert outcomes["city"].side_by_side()["composite"].count() > 2 * 1000


def test_loss_scenario_is_compared_at_the_sites_and_imts_of_its_assets(outcomes, small_model):
    assert_fields(
        outcomes["losses"].runs["composite"], predict_at_sites(small_model, SITES[1:2], ["SA(0.2)"])
    )


@pytest.mark.parametrize("tree", ["composite", "original"])
@pytest.mark.parametrize("case", ["scenario", "conditioned"])
def test_simulated_fields_have_the_reported_distribution(outcomes, engine_directory, case, tree):
    drawn = read_engine_table(engine_directory, case, "gmf-data_*", tree)
    for name in ("events", "realizations", "sitemesh"):
        drawn = drawn.merge(read_engine_table(engine_directory, case, f"{name}_*", tree))
    reported = outcomes[case].tabulate_fields().query("tree == @tree").dropna()
    for row in reported.itertuples():
        site_rows = drawn[np.isclose(drawn["lon"], row.lon, rtol=0, atol=1e-4)]
        ln_motions = np.log(site_rows[f"gmv_{row.imt}"])
        mean = np.average(ln_motions, weights=site_rows["weight"])
        spread = np.sqrt(np.average((ln_motions - mean) ** 2, weights=site_rows["weight"]))
        # 2,000 fields per branch: standard errors of about 0.01.
        assert (mean, spread) == pytest.approx(
            (np.log(row.median), np.hypot(row.sigma, row.sigma_mu)), abs=0.04
        )


def test_conditioned_fields_match_the_conditional_normal_distribution(outcomes, small_model):
    fields, hazardlib = outcomes["conditioned"].runs["composite"], import_hazardlib()
    coordinates = list(zip(fields.lon, fields.lat, strict=True))
    station_coordinates = zip(STATIONS["LONGITUDE"], STATIONS["LATITUDE"], strict=True)
    rows = [coordinates.index(location) for location in station_coordinates]
    assert (len(coordinates), list(np.flatnonzero(fields.is_station))) == (5, sorted(rows))
    distances = np.asarray(hazardlib.geo.geodetic.distance_matrix(fields.lon, fields.lat))
    predicted = predict_at_sites(small_model, coordinates, fields.imts)
    # Jayaram and Baker's ranges in km, where Vs30 is clustered.
    for index, (imt, correlation_range) in enumerate({"PGA": 40.7, "SA(1.0)": 25.7}.items()):
        ln_median, tau, phi, sigma_mu = (
            predicted[name][:, index] for name in ("ln_median", "tau", "phi", "sigma_mu")
        )
        covariance = np.outer(tau, tau) + np.outer(phi, phi) * np.exp(-3 * distances / correlation_range)
        station_covariance = covariance[np.ix_(rows, rows)] + np.diag(STATIONS[f"{imt}_LN_SIGMA"] ** 2)
        gain = covariance[:, rows] @ np.linalg.inv(station_covariance)
        expected = {
            "ln_median": ln_median + gain @ (np.log(STATIONS[f"{imt}_VALUE"]) - ln_median[rows]),
            "sigma": np.sqrt(np.abs(np.diag(covariance - gain @ covariance[rows]))),
            "sigma_mu": np.abs(sigma_mu - gain @ sigma_mu[rows]),
        }
        assert_fields(fields, expected, np.s_[:, index])


def test_sampled_maps_keep_epistemic_uncertainty_away_from_stations(outcomes, engine_directory):
    runs = outcomes["conditioned maps"].runs
    assert len(read_engine_table(engine_directory, "conditioned maps", "realizations_*", "nonergodic")) == 50
    nonergodic, ergodic = (
        runs[tree].sigma_mu[~runs[tree].is_station] for tree in ("nonergodic", "composite")
    )
    assert (nonergodic > 2 * ergodic).all()


@pytest.mark.parametrize("case", ["conditioned candidate", "wrapped", "unwrapped", "akkar", "blended"])
def test_one_unadjusted_candidate_reproduces_its_results(outcomes, case):
    assert outcomes[case].side_by_side()["ratio"].to_numpy() == pytest.approx(1, abs=1e-3)


def test_batched_ruptures_give_the_same_fields_as_single_ones(outcomes):
    curves = get_mean_curves(outcomes["events"])
    assert len(np.unique(curves["original"])) > 8
    assert np.array_equal(curves["composite"], curves["original"])


@pytest.mark.parametrize("case", ["convolution", "short rock levels"])
def test_amplification_adds_its_mean_and_variance(outcomes, small_model, case):
    imts, factors, scatter = ["PGA", "SA(1.0)"], np.log([1.5, 2]), np.array([0.1, 0.3])
    expected = predict_at_sites(small_model, SITES[:1], imts)
    expected |= {"ln_median": expected["ln_median"] + factors, "sigma": np.hypot(expected["sigma"], scatter)}
    assert_fields(outcomes["amplified scenario"].runs["composite"], expected)
    ln_median, sigma = compute_point_source_branches(small_model, imts)
    soil = stats.norm((ln_median + factors)[..., None], np.hypot(sigma, scatter)[:, None])
    poes = np.tensordot(WEIGHTS, -np.expm1(-soil.sf(np.log([0.1, 0.3, 1.0]))), 1)
    # The engine convolves probabilities, not rates, which is close where they are small.
    rare = poes < 0.1
    assert rare.any(axis=1).all()
    assert outcomes[case].runs["composite"].poes[0, 0][rare] == pytest.approx(poes[rare], rel=0.05)
    assert "original" in outcomes[case].runs


def assert_same_rare_hazard(poes, expected):
    # A collapsed set averages rates, and an uncollapsed one probabilities. They agree where those are small.
    rare = expected < 0.05
    assert np.count_nonzero(expected[rare] > 1e-4) > 5
    assert poes[rare] == pytest.approx(expected[rare], rel=1e-3, abs=1e-6)


def get_mean_curves(tables):
    return {tree: run.poes[:, 0] for tree, run in tables.runs.items()}


def test_imt_weights_in_one_region_preserve_baseline_weights_in_another(outcomes):
    curves = get_mean_curves(outcomes["weights by measure"])
    assert curves["composite"] == pytest.approx(curves["original"], rel=1e-3, abs=1e-6)


@pytest.mark.parametrize("case", ["collapsed", "collapsed average"])
def test_composite_of_negligible_weight_gives_the_baseline_hazard(outcomes, case):
    curves = get_mean_curves(outcomes[case])
    assert_same_rare_hazard(curves["composite"], curves["original"])


def test_collapsing_one_region_preserves_the_branches_of_another(outcomes):
    collapsed, uncollapsed = (
        get_mean_curves(outcomes[case]) for case in ("other region collapsed", "none collapsed")
    )
    for tree in ("composite", "original"):
        assert_same_rare_hazard(collapsed[tree], uncollapsed[tree])


def test_each_model_applies_to_its_region_with_its_weight(outcomes):
    one, two, weighted = (
        get_mean_curves(outcomes[case]) for case in ("one region", "two regions", "weighted")
    )
    assert one["composite"] != pytest.approx(one["original"], rel=0.1)
    # The second model is the candidate that its region had.
    assert two["composite"] == pytest.approx(one["composite"], rel=1e-3)
    assert weighted["composite"] == pytest.approx(0.4 * one["composite"] + 0.6 * one["original"], rel=1e-4)


def test_a_tree_is_not_compared_with_itself_but_is_with_other_composites(outcomes, engine_directory):
    assert "no original to compare with" in (engine_directory / "outputs" / "same.txt").read_text()
    same = get_mean_curves(outcomes["same"])
    assert list(same) == ["composite"]
    for case in ("other branches", "other model"):
        assert get_mean_curves(outcomes[case])["original"] == pytest.approx(same["composite"])


@pytest.mark.parametrize(
    ("case", "code", "values"),
    [
        ("no reference", "conditional_spectrum_incomplete", {}),
        ("exclusive spectrum", "conditional_spectrum_dependent_ruptures", {}),
        ("conditioned shifts", "conditioning_with_parallel_branches", {}),
        ("conditioned average", "imt_not_conditionable", {"imt": "AvgSA(0.6)"}),
        ("conditioned station", "site_specific_with_several_sites", {"has_stations": True}),
        ("great", "rupture_magnitude_not_covered", {"magnitude": 9.2, "low": 4, "high": 8.5}),
        ("tiny", "source_magnitudes_not_covered", {"min_magnitude": 2, "max_magnitude": 6.5, "low": 4}),
        ("tiny rupture", "rupture_magnitude_not_covered", {"magnitude": 2, "low": 4}),
        ("json", "json_rupture", {}),
        ("no soil levels", "missing_soil_intensities", {}),
        ("soil beside rock", "blend_at_reference_vs30", {"vs30": 760}),
        ("amplified twice", "amplified_twice", {"option": "--nonergodic"}),
        ("amplified disaggregation", "unsupported_with_job_amplification", {}),
        ("other periods", "avgsa_periods_differ", {"gmpe_imts": "SA(0.2), SA(0.6), SA(1.0)"}),
        ("twice", "model_already_in_tree", {}),
        ("no sources", "region_not_in_tree", {"region": "Volcanic"}),
    ],
)
def test_job_with_wrong_results_is_rejected_before_any_run(outcomes, case, code, values):
    error, written_files = outcomes[case]
    with raises_input_error(code, **values):
        raise error
    assert written_files == []
