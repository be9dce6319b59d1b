"""One test for each entry of the patch registry: the unpatched engine has the defect, and the patch fixes it.

A test is named `test_` followed by its entry's key.
"""

import os
import subprocess
import sys
import zipfile
from contextlib import nullcontext
from functools import partial
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import pandas as pd
import pytest
from assertions import raises_input_error
from engine_calls import evaluate_in_engine
from hazard_jobs import CRUST, RUPTURE, SCENARIO, build_tree_xml, write_job
from hazard_scenarios import draw_scenarios
from scipy import stats
from soil_convolution import build_soil_table, convolve_rupture

from seismocombo.candidates import import_hazardlib
from seismocombo.exporting.engine_patches import defect_probes, rupture_batches
from seismocombo.exporting.engine_patches.patch import ONLY_3_25, Scope, get_engine_version
from seismocombo.exporting.engine_patches.registry import PATCHES, suspend_patching
from seismocombo.exporting.hazard import create_engine_environment
from seismocombo.model.branches import MAX_SAMPLED_BRANCHES
from seismocombo.model.equation import Equation

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("compiled_engine")]


@pytest.fixture(autouse=True)
def hazardlib():
    """Unpatched hazardlib, in which only `Patch.apply` patches anything. The patches are restored after."""
    hazardlib = import_hazardlib()
    import_module("seismocombo.exporting.gsim")
    applied_patches = [patch for patch in PATCHES.values() if patch.is_applied]
    for patch in applied_patches:
        patch.revert()
    with suspend_patching():
        yield hazardlib
    for patch in PATCHES.values():
        patch.revert()
    for patch in applied_patches:
        patch.apply()


def run_python(script, home):
    """Run `script` in a new process whose engine is confined to `home`, and return the words it prints."""
    command, environment = [sys.executable, "-c", script], create_engine_environment(home)
    return subprocess.check_output(command, env=environment, text=True).split()


def parse_tree(hazardlib, directory, regions):
    (directory / "tree.xml").write_text(build_tree_xml(regions))
    return hazardlib.gsim_lt.GsimLogicTree(str(directory / "tree.xml"))


def skip_unless_needed(name):
    if get_engine_version() not in PATCHES[name].engine_versions:
        pytest.skip(f"{name} is for another version of the engine")


def read_job(directory, **parameters):
    """Return the engine's validated parameters of a job with `parameters`."""
    readinput = import_module("openquake.commonlib.readinput")
    return readinput.get_oqparam(str(write_job(directory, **parameters)))


@pytest.mark.slow
def test_every_patch_has_a_test():
    # test_gridded_surfaces.py covers the patches of gridded surfaces.
    assert {f"test_{name}" for name in PATCHES if not name.startswith("derive_gridded_")} <= globals().keys()


@pytest.mark.slow
def test_defer_numba_compilation(tmp_path):
    print_count = "from openquake.baselib.performance import idx_start_stop as f; print(len(f.signatures))"
    deferred_import = "from seismocombo.candidates import import_hazardlib; import_hazardlib()"
    assert run_python(f"import openquake.hazardlib; {print_count}", tmp_path) != ["0"]
    assert run_python(f"{deferred_import}; {print_count}", tmp_path) == ["0"]


@pytest.mark.slow
def test_load_gsim_classes(tmp_path):
    install_hook = "from seismocombo.exporting.import_hook import install; install()"
    print_is_known = (
        "from seismocombo.candidates import import_hazardlib; "
        "print('SeismoComboGMPE' in import_hazardlib().gsim.base.registry)"
    )
    assert run_python(print_is_known, tmp_path) == ["False"]
    assert run_python(f"{install_hook}; {print_is_known}", tmp_path) == ["True"]


@pytest.mark.parametrize("is_nested", [True, False])
def test_resolve_file_arguments(hazardlib, model_file, tmp_path, monkeypatch, is_nested):
    monkeypatch.chdir(tmp_path)
    if is_nested:
        text = "[ModifiableGMPE]\ngmpe.SeismoComboGMPE.model_file = 'model.json'"
        arguments = text, str(model_file.parent)
    else:
        arguments = (f"[SeismoComboGMPE]\nmodel_file = '{model_file}'",)
    with pytest.raises(FileNotFoundError), pytest.warns(UserWarning, match="seismocombo register"):
        hazardlib.valid.gsim(*arguments)
    PATCHES["resolve_file_arguments"].apply()
    gsim = hazardlib.valid.gsim(*arguments)
    assert (gsim.gmpe if is_nested else gsim).file_uris == {"model_file": model_file.as_uri()}


def test_keep_modified_file_paths(hazardlib, model_file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    PATCHES["resolve_file_arguments"].apply()
    gsim = hazardlib.valid.gsim(f"[SeismoComboGMPE]\nmodel_file = '{model_file}'")
    modification = {"set_between_epsilon": {"epsilon_tau": 1.0}}
    with pytest.raises(FileNotFoundError):
        hazardlib.valid.modified_gsim(gsim, **modification)
    PATCHES["keep_modified_file_paths"].apply()
    assert hazardlib.valid.modified_gsim(gsim, **modification).gmpe.file_uris == gsim.file_uris


def test_reject_missing_avgsa(hazardlib, small_model):
    evaluate = partial(
        evaluate_in_engine, [hazardlib.valid.gsim("BooreEtAl2014")], draw_scenarios(small_model, 3)
    )
    assert evaluate(["AvgSA(0.5)"]) == pytest.approx(evaluate(["SA(0.5)"]), abs=0.01)
    PATCHES["reject_missing_avgsa"].apply()
    with raises_input_error("gmpe_lacks_avgsa", gmpe="BooreEtAl2014"):
        evaluate(["AvgSA(0.5)"])


@pytest.mark.filterwarnings("ignore:.*experimental")
def test_keep_uncollapsed_branches(hazardlib, tmp_path):
    branches = [("BooreEtAl2014", 0.5), ("SadighEtAl1997", 0.5)]

    def count_crustal_branches():
        tree = parse_tree(hazardlib, tmp_path, {CRUST: branches, "Volcanic": branches})
        return sum(branch.trt == CRUST for branch in tree.collapse(["s1"]).branches)

    assert count_crustal_branches() == 1
    PATCHES["keep_uncollapsed_branches"].apply()
    assert count_crustal_branches() == 2


def test_batch_ruptures(hazardlib, small_model, model_file, monkeypatch):
    event_based = import_module("openquake.calculators.event_based")
    gsims = [hazardlib.gsim.base.registry["SeismoComboGMPE"](model_file=str(model_file))]
    scenarios, predictions, calls = draw_scenarios(small_model, 3), [], []

    class Proxy(dict):
        def to_ebr(self, _region):
            return self

    def build_computer(cmaker, proxy, *_):
        context = scenarios.iloc[[proxy["id"]]]

        def compute_all(*_):
            predictions.append(evaluate_in_engine(gsims, context, ["PGA"], split_by_mag=False))
            return pd.DataFrame()

        return MagicMock(ctx=context, compute_all=compute_all)

    def count_evaluations():
        calls.clear()
        oq = MagicMock(imtls={"PGA": [0.1]}, mea_tau_phi=False)
        cmaker = MagicMock(oq=oq, scenario=False, min_mag=0, gsims=gsims, imts=[hazardlib.imt.PGA()])
        proxies = [Proxy(id=index, mag=6.0, n_occ=1, nsites=1) for index in range(3)]
        monitors = [MagicMock(task_no=0)] * (5 if get_engine_version() in ONLY_3_25 else 2)
        event_based._event_based(proxies, cmaker, (None, None), MagicMock(), *monitors)
        return len(calls)

    evaluate = Equation.evaluate
    monkeypatch.setattr(Equation, "evaluate", lambda *arguments: calls.append(1) or evaluate(*arguments))
    monkeypatch.setattr(event_based, "get_computer", build_computer)
    assert count_evaluations() == 3
    PATCHES["batch_ruptures"].apply()
    assert count_evaluations() == 1
    assert np.array(predictions[3:]) == pytest.approx(np.array(predictions[:3]), abs=1e-12)
    assert event_based.get_computer is build_computer


def test_batch_magnitudes(hazardlib, small_model, model_file, monkeypatch):
    gsims = [hazardlib.gsim.base.registry["SeismoComboGMPE"](model_file=str(model_file))]
    cmaker = hazardlib.contexts.simple_cmaker(gsims, ["PGA"], truncation_level=3.0)
    context = cmaker.new_ctx(6)
    for name, values in draw_scenarios(small_model, 6).assign(mag=[5.1, 6.2, 7.3] * 2).items():
        if name in context.dtype.names:
            context[name] = values
    calls, evaluate = [], Equation.evaluate

    def compute_poes():
        calls.clear()
        return np.concatenate([poes for poes, *_ in cmaker.gen_poes(context)]), len(calls)

    monkeypatch.setattr(Equation, "evaluate", lambda *arguments: calls.append(1) or evaluate(*arguments))
    monkeypatch.setattr(rupture_batches, "_BATCH_ROW_COUNT", 4)
    expected, call_count = compute_poes()
    assert call_count == 3
    PATCHES["batch_magnitudes"].apply()
    assert compute_poes() == (pytest.approx(expected, rel=1e-6), 2)


def test_extend_branch_id_alphabet(hazardlib, tmp_path):
    PATCHES["extend_branch_key_alphabet"].apply()
    text = "[ModifiableGMPE]\ngmpe.BooreEtAl2014 = {{}}\nset_scale_median_scalar.scaling_factor = {}"
    regions = {CRUST: [(text.format(1 + index / 200), 0.005) for index in range(200)]}
    with pytest.raises(IndexError):
        parse_tree(hazardlib, tmp_path, regions)
    PATCHES["extend_branch_id_alphabet"].apply()
    assert len({branch.id for branch in parse_tree(hazardlib, tmp_path, regions).branches}) == 200


def test_extend_branch_key_alphabet(hazardlib):
    build_key = partial(hazardlib.gsim_lt.keyno, "branch", 0)
    with pytest.raises(IndexError):
        build_key(200)
    PATCHES["extend_branch_key_alphabet"].apply()
    assert len(set(map(build_key, range(MAX_SAMPLED_BRANCHES)))) == MAX_SAMPLED_BRANCHES


def test_bind_to_loopback(monkeypatch):
    """The socket is only constructed. It would bind on entering its context."""
    parallel = import_module("openquake.baselib.parallel")
    monkeypatch.setattr(parallel.Starmap, "init", MagicMock())
    monkeypatch.setattr(parallel.Starmap, "distribute", "no", raising=False)
    receiver = parallel.Starmap(run_python, h5=SimpleNamespace(filename="calc_1.hdf5")).receiver
    assert parallel.Socket(receiver, parallel.zmq.PULL, "bind").end_point.startswith("tcp://0.0.0.0:")
    PATCHES["bind_to_loopback"].apply()
    assert parallel.Socket(receiver, parallel.zmq.PULL, "bind").end_point.startswith("tcp://127.0.0.1:")


def test_unzip_to_temporary_directory(tmp_path, monkeypatch):
    readinput = import_module("openquake.commonlib.readinput")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))

    def list_files_after_unzipping(directory):
        directory.mkdir()
        with zipfile.ZipFile(directory / "sources.zip", "w") as archive:
            archive.writestr("ssmLT.xml", "<nrml/>")
        extracted_path = readinput.unzip_rename(str(directory / "sources.zip"), "ssmLT.xml")
        assert Path(extracted_path).read_text() == "<nrml/>"
        return sorted(path.name for path in directory.iterdir())

    assert list_files_after_unzipping(tmp_path / "unpatched") == ["sources.xml", "sources.zip"]
    PATCHES["unzip_to_temporary_directory"].apply()
    assert list_files_after_unzipping(tmp_path / "patched") == ["sources.zip"]


def test_keep_small_magnitudes():
    assert defect_probes.drops_small_magnitudes()
    PATCHES["keep_small_magnitudes"].apply()
    assert not defect_probes.drops_small_magnitudes()


def test_accept_distances_for_small_magnitudes(hazardlib):
    parse = lambda text: hazardlib.IntegrationDistance.new(text)(CRUST)  # noqa: E731
    with pytest.raises(ValueError, match="Invalid magnitude"):
        parse("[(1, 10), (5, 50)]")
    PATCHES["accept_distances_for_small_magnitudes"].apply()
    assert parse("[(1, 10), (5, 50)]")(2.0) == 20
    # A job without a composite keeps the engine's limit.
    assert parse("50")(2.0) == 0


@pytest.mark.parametrize(
    ("parameters", "expected_distances"),
    [
        ({"maximum_distance": 50}, [50, 50, 50]),
        ({"maximum_distance": 50, "minimum_magnitude": 1}, [0, 50, 50]),
        ({"maximum_distance": {CRUST: 50}, "minimum_magnitude": {CRUST: 1}}, [0, 50, 50]),
        ({"maximum_distance": 50, "minimum_magnitude": 4}, [0, 0, 50]),
        ({"maximum_distance": [(2.5, 50), (10.2, 50)]}, [0, 0, 50]),
    ],
)
def test_prepare_job(tmp_path, parameters, expected_distances):
    oq, magnitudes = read_job(tmp_path, **parameters), [0.5, 1.5, 5.0]
    PATCHES["keep_small_magnitudes"].apply()
    assert oq.maximum_distance(CRUST)(1.5) < 50
    PATCHES["prepare_job"].apply()
    oq.validate()
    assert oq.maximum_distance(CRUST)(magnitudes).tolist() == expected_distances


def test_keep_footwall_sites(hazardlib):
    rupture = hazardlib.source.rupture.build_planar_rupture_from_dict(RUPTURE | {"dip": 45})
    sites = hazardlib.site.SiteCollection(
        [
            hazardlib.site.Site(hazardlib.geo.Point(lon, 35.7), 760.0, 50.0, 1.0, vs30measured=True)
            for lon in (-117.8, -117.5)
        ]
    )

    def build_context(minimum_distance):
        parameters = {"imtls": {"PGA": [0.1]}, "minimum_distance": minimum_distance}
        maker = hazardlib.contexts.ContextMaker("*", [hazardlib.valid.gsim("AbrahamsonEtAl2014")], parameters)
        [context] = (getattr(maker, "get_ctxs", None) or maker.get_ctx_iter)([rupture], sites)
        return context

    expected = build_context(0)
    assert expected.rx[0] < 0 < build_context(8).rx[0]
    PATCHES["keep_footwall_sites"].apply()
    context = build_context(8)
    assert np.array_equal([context.rx, context.ry0], [expected.rx, expected.ry0])
    assert np.array_equal([context.rjb, context.rrup], [[expected.rjb[0], 8], [expected.rrup[0], 8]])


def test_keep_footwall_sites_of_point_sources():
    PATCHES["keep_footwall_sites"].apply()
    assert defect_probes.clamps_signed_distances()
    PATCHES["keep_footwall_sites_of_point_sources"].apply()
    assert not defect_probes.clamps_signed_distances()


def test_refine_convolution():
    assert defect_probes.misplaces_convolved_hazard()
    PATCHES["refine_convolution"].apply()
    assert not defect_probes.misplaces_convolved_hazard()


@pytest.mark.parametrize("scatter", [0.0, 0.3])
def test_convolution_of_a_lognormal_curve_is_lognormal(scatter):
    PATCHES["refine_convolution"].apply()
    levels, soil_levels = np.geomspace(0.001, 20, 72), np.geomspace(0.05, 2, 9)
    table = pd.DataFrame({"ampcode": [b"A"], "PGA": [1.7], "sigma_PGA": [scatter]})
    table.vs30_ref = 760
    amplifier = import_module("openquake.hazardlib.site_amplification").Amplifier(
        {"PGA": levels}, table, soil_levels
    )
    rock_poes = np.column_stack([stats.lognorm(0.6, scale=0.2).sf(levels), np.zeros_like(levels)])
    poes = amplifier.amplify_one(b"", "PGA", rock_poes)
    assert poes[:, 0] == pytest.approx(
        stats.lognorm(np.hypot(0.6, scatter), scale=0.34).sf(soil_levels), rel=0.01
    )
    assert not poes[:, 1].any()


@pytest.fixture
def use_unknown_engine(monkeypatch):
    """A function that applies the patches of a composite, less `missing_patches`, as if to OpenQuake 3.99."""
    monkeypatch.setattr("openquake.baselib.__version__", "3.99.0")
    monkeypatch.setattr(
        "seismocombo.exporting.engine_patches.registry._applied_scopes", {Scope.COMPOSITE_LOADED}
    )
    import_module("openquake.calculators.base")

    def apply(*missing_patches):
        for name, patch in PATCHES.items():
            if Scope.COMPOSITE_LOADED in patch.scopes and name not in missing_patches:
                patch.apply()

    return apply


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("keep_small_magnitudes", {}),
        ("keep_footwall_sites", {"minimum_distance": 1}),
        ("keep_footwall_sites_of_point_sources", {"minimum_distance": 1}),
    ],
)
def test_unknown_engine_runs_a_job_only_if_its_defect_is_absent(
    use_unknown_engine, tmp_path, name, parameters
):
    use_unknown_engine(name)
    with raises_input_error("unverified_engine_version", feature=PATCHES[name].guard.feature):
        read_job(tmp_path, **parameters)
    assert read_job(tmp_path, minimum_magnitude=5).calculation_mode == "classical"
    use_unknown_engine()
    assert read_job(tmp_path, **parameters).calculation_mode == "classical"


def test_unknown_engine_refuses_a_job_whose_defect_has_no_probe(use_unknown_engine, tmp_path):
    use_unknown_engine()
    (tmp_path / "stations.csv").touch()
    with raises_input_error("unverified_engine_version", version="3.99.0", feature="station_data_file"):
        read_job(tmp_path, **SCENARIO, station_data_file="stations.csv")


def test_unknown_engine_may_lack_any_target_that_is_not_required(use_unknown_engine, hazardlib, monkeypatch):
    monkeypatch.delattr(hazardlib.contexts, "_get_ctx_planar")
    use_unknown_engine("prepare_job")
    assert not PATCHES["keep_footwall_sites_of_point_sources"].is_applied
    monkeypatch.setattr(PATCHES["prepare_job"].resolve_target()[0].__module__ + ".OqParam", object)
    with raises_input_error("unverified_engine_version"):
        use_unknown_engine()


def test_convolve_nonlinear_soil(hazardlib, small_model, export_branches):
    soil, table = build_soil_table(strength=1.0), draw_scenarios(small_model, 1, mag=6.0, rjb=20, vs30=760)
    gsims = export_branches(small_model, amplification=soil, branches=1)
    maker = hazardlib.contexts.ContextMaker("*", gsims, {"imtls": {"PGA": [0.6]}, "truncation_level": 5})
    context = maker.new_ctx(1)
    for name in gsims[0].requires():
        context[name] = table[name]
    rock = small_model.predict(table.drop(columns=["z1pt0", "z2pt5"], errors="ignore"), imts="PGA")
    [expected] = convolve_rupture(soil, "PGA", rock, np.log([0.6]), 5)
    assert next(maker.gen_poes(context))[0].item() > 1.5 * expected
    PATCHES["convolve_nonlinear_soil"].apply()
    assert next(maker.gen_poes(context))[0].item() == pytest.approx(expected, rel=0.02)


def test_copy_event_ids():
    event_based = import_module("openquake.calculators.event_based")
    event_ids = pd.Series([4, 4, 7], dtype=np.uint32).to_numpy()
    with pytest.raises(TypeError, match="readonly"):
        event_based.build_slice_by_event(event_ids)
    PATCHES["copy_event_ids"].apply()
    slices = event_based.build_slice_by_event(event_ids, 10)
    assert slices[["eid", "start", "stop"]].tolist() == [(4, 10, 12), (7, 12, 13)]


def test_accept_gmpes_with_site_term(hazardlib):
    amplifier = object.__new__(import_module("openquake.hazardlib.site_amplification").Amplifier)
    amplifier.vs30_ref = 760

    def check_gmpe(name):
        amplifier.check(np.array([760.0]), 0, {CRUST: [hazardlib.valid.gsim(name)]})

    with pytest.raises(AttributeError, match="DEFINED_FOR_REFERENCE_VELOCITY"):
        check_gmpe("BooreEtAl1997GeometricMean")
    PATCHES["accept_gmpes_with_site_term"].apply()
    check_gmpe("BooreEtAl1997GeometricMean")
    # This one has no site term.
    with pytest.raises(AttributeError, match="DEFINED_FOR_REFERENCE_VELOCITY"):
        check_gmpe("Campbell2003")


def test_accept_unwrapped_avgsa(tmp_path):
    skip_unless_needed("accept_unwrapped_avgsa")
    read_avgsa_job = partial(read_job, tmp_path, intensity_measure_types_and_levels={"AvgSA(0.5)": [0.1]})
    with pytest.raises(ValueError, match="unsupported IMT"):
        read_avgsa_job()
    PATCHES["accept_unwrapped_avgsa"].apply()
    assert list(read_avgsa_job().imtls) == ["AvgSA(0.5)"]


def test_fill_site_model_depths(tmp_path):
    readinput = import_module("openquake.commonlib.readinput")
    (tmp_path / "sites.xml").write_text(
        '<nrml xmlns="http://openquake.org/xmlns/nrml/0.5"><siteModel>'
        '<site lon="-117.6" lat="35.6" vs30="400" vs30Type="inferred"/></siteModel></nrml>'
    )
    oq = read_job(tmp_path, site_model_file="sites.xml", sites=None, reference_depth_to_1pt0km_per_sec=350)
    oq.req_site_params = ["vs30", "z1pt0"]
    with pytest.raises(Exception, match="z1pt0"):
        readinput.get_site_model(oq)
    PATCHES["fill_site_model_depths"].apply()
    assert readinput.get_site_model(oq)["z1pt0"].tolist() == [350]


def test_check_logic_tree(model_file, tmp_path):
    readinput = import_module("openquake.commonlib.readinput")
    weights = '<uncertaintyWeight>0.5</uncertaintyWeight><uncertaintyWeight imt="PGA">{}</uncertaintyWeight>'
    branches = [
        ("[SeismoComboGMPE]\nmodel_file = 'model.json'", weights.format(0.8)),
        ("BooreEtAl2014", weights.format(0.2)),
    ]
    (tmp_path / "model.json").write_bytes(model_file.read_bytes())
    (tmp_path / "weighted.xml").write_text(build_tree_xml({CRUST: branches}))
    oq = read_job(
        tmp_path,
        gsim_logic_tree_file="weighted.xml",
        number_of_logic_tree_samples=10,
        intensity_measure_types_and_levels={"PGA": [0.1, 0.2]},
        reference_depth_to_1pt0km_per_sec=-999,
    )

    def read_composite_weight():
        return readinput.get_gsim_lt(oq).branches[0].weight["weight"]

    assert read_composite_weight() == 0.5
    PATCHES["check_logic_tree"].apply()
    assert read_composite_weight() == 0.8


def test_centre_fractiles():
    engine_stats = import_module("openquake.hazardlib.stats")
    assert engine_stats.quantile_curve(0.5, [[1.0], [2.0], [3.0]], [0.2, 0.6, 0.2]) == pytest.approx([1.5])
    assert defect_probes.biases_fractiles()
    PATCHES["centre_fractiles"].apply()
    assert not defect_probes.biases_fractiles()


class SerialStarmap:
    """Replaces the engine's Starmap, which opens a socket even to run tasks in this process."""

    def __init__(self, function, h5):
        self.function, self.results = function, {}

    def share(self, **arrays):
        self.monitor = SimpleNamespace(shared={name: nullcontext(array) for name, array in arrays.items()})

    def submit(self, arguments):
        self.results |= self.function(*arguments, self.monitor)

    def reduce(self):
        return self.results


@pytest.fixture
def condition_medians(hazardlib, monkeypatch):
    """A function that returns the conditioned ln medians (imt, site) at two distant stations.

    The prior ln median is 0 for PGA and -1 for SA(1.0), and the observations exceed it by `residual`.
    """
    conditioned_gmfs = import_module("openquake.hazardlib.calc.conditioned_gmfs")
    cross_correlation = import_module("openquake.hazardlib.cross_correlation")
    spatial_correlation = import_module("openquake.hazardlib.correlation").JB2009CorrelationModel(False)
    event_based = import_module("openquake.calculators.event_based")
    monkeypatch.setattr(event_based.parallel, "Starmap", SerialStarmap)
    imts = [hazardlib.imt.PGA(), hazardlib.imt.SA(1.0)]
    sites = hazardlib.site.SiteCollection.from_points([0.0, 5.0], [0.0, 0.0])
    gsim = hazardlib.valid.gsim("BooreEtAl2014")
    # (ln median, sigma, tau and phi; gsim; imt; site)
    moments = np.ones((4, 1, 2, 2)) * np.reshape([0.0, 0.5, 0.3, 0.4], (4, 1, 1, 1))
    moments[0, :, 1] = -1.0

    def copy_maker(imtls, **_):
        indices = [imts.index(hazardlib.imt.from_string(name)) for name in imtls]
        return SimpleNamespace(get_mean_stds=lambda _: moments[:, :, indices])

    maker = SimpleNamespace(gsims={gsim: [0]}, copy=copy_maker, get_ctxs=lambda *_: [sites])

    def condition(residual, ln_errors):
        stations = pd.DataFrame({"PGA_std": ln_errors, "SA(1.0)_std": ln_errors})
        stations["PGA_mean"], stations["SA(1.0)_mean"] = np.exp([residual, residual - 1])
        correlations = (
            spatial_correlation,
            cross_correlation.BakerJayaram2008(),
            cross_correlation.GodaAtkinson2009(),
        )
        if get_engine_version() in ONLY_3_25:
            arguments = stations, imts, imts, moments, moments, sites, sites, *correlations, None
            return conditioned_gmfs.get_me_ta_ph(maker, *arguments)[0][0, :, :, 0]
        spatial, within, between = correlations
        inputs = conditioned_gmfs.Input(sites, sites, imts, imts, stations, spatial, between, within)
        precomputed, monitor = (
            event_based.build_precomputed(None, maker, inputs),
            event_based.performance.Monitor(),
        )
        monitor.set_shared(**precomputed._asdict())
        [conditioner] = precomputed.conditioners
        return np.array([conditioner.get_mu_tau_phi(*item, monitor)[0][:, 0] for item in enumerate(imts)])

    return condition


def test_condition_each_imt(condition_medians, name="condition_each_imt"):
    skip_unless_needed(name)
    assert condition_medians(0.0, [0.0, 0.0])[:, 0] == pytest.approx([0, 0], abs=1e-9)
    PATCHES[name].apply()
    assert condition_medians(0.0, [0.0, 0.0])[:, 0] == pytest.approx([0, -1], abs=1e-9)


def test_condition_each_imt_3_26(condition_medians):
    test_condition_each_imt(condition_medians, "condition_each_imt_3_26")


def test_use_each_observation_error(condition_medians, name="use_each_observation_error"):
    skip_unless_needed(name)
    # The first observation is exact. The second is uninformative, so it has only the first's event term.
    assert condition_medians(1.0, [0.0, 100.0])[0] == pytest.approx([1, 1], abs=1e-3)
    PATCHES[name].apply()
    assert condition_medians(1.0, [0.0, 100.0])[0] == pytest.approx([1, 0.3**2 / 0.5**2], abs=1e-3)


def test_use_each_observation_error_3_26(condition_medians):
    test_use_each_observation_error(condition_medians, "use_each_observation_error_3_26")


def test_fill_station_site_parameters(hazardlib, tmp_path):
    readinput = import_module("openquake.commonlib.readinput")
    path = tmp_path / "stations.csv"
    path.write_text("STATION_ID,LONGITUDE,LATITUDE,PGA_VALUE,PGA_LN_SIGMA\nA,1.0,0.0,0.1,0\n")
    oq = SimpleNamespace(inputs={"station_data": str(path), "job_ini": "job.ini"}, imtls={"PGA": [0]})

    def read_vs30():
        site = hazardlib.site.Site(hazardlib.geo.Point(0.0, 0.0), vs30=400.0, z1pt0=50.0, z2pt5=1.0)
        readinput.get_station_data(oq, sites := hazardlib.site.SiteCollection([site]))
        return sites.complete.array["vs30"].tolist()

    assert read_vs30() == [400, 0]
    PATCHES["fill_station_site_parameters"].apply()
    assert read_vs30() == [400, 400]
    oq.imtls["PGV"] = [0]
    with raises_input_error("imt_not_conditionable", imt="PGV"):
        read_vs30()


@pytest.mark.parametrize(
    ("input_name", "code"),
    [("amplification", "amplified_branch_amplified_again"), ("station_data", "conditioned_parallel_branch")],
)
def test_a_nonergodic_branch_rejects_conflicting_job_inputs(
    hazardlib, located_model, tmp_path, input_name, code
):
    located_model.save(tmp_path / "model.json")
    create_gsim = partial(
        hazardlib.gsim.base.registry["SeismoComboGMPE"], model_file=str(tmp_path / "model.json")
    )
    oq = read_job(tmp_path / "job")
    oq.inputs[input_name] = "input.csv"
    PATCHES["reject_missing_avgsa"].apply()
    hazardlib.contexts.ContextMaker(CRUST, [create_gsim(epsilon=1.0)], oq)
    with raises_input_error(code):
        hazardlib.contexts.ContextMaker(CRUST, [create_gsim(epsilon=1.0, terms=["nonergodic"])], oq)


def test_set_worker_count(monkeypatch):
    from openquake.baselib import parallel

    from seismocombo.exporting.hazard.engine_runs import set_worker_count

    worker_count = parallel.num_cores + 1
    monkeypatch.setattr(parallel, "num_cores", parallel.num_cores)
    monkeypatch.setenv("OQ_DISTRIBUTE", "no")
    monkeypatch.setenv("OQ_NUM_CORES", str(worker_count))
    assert parallel.num_cores != worker_count
    set_worker_count(worker_count, job=None)
    assert (parallel.num_cores, os.environ["OQ_DISTRIBUTE"]) == (worker_count, "processpool")
