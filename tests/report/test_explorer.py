"""The explorer, in Chromium. The tests that need it are skipped if it is not on PATH."""

import json
import shutil

import numpy as np
import pytest
from playwright.sync_api import sync_playwright
from simulated_records import simulate_records

import seismocombo as sc
from seismocombo.report.explorer import values

pytestmark = pytest.mark.slow

MARKUP = "</script><img src=x onerror=alert(1)>$$x$$ & <!--"
READ_SOURCE = (
    """name => Bokeh.documents.map(document => document.get_model_by_name(name)).find(Boolean).data"""
)


@pytest.fixture(scope="module")
def browser():
    if not (executable := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def open_page(browser):
    """A function that opens a file offline. The test fails on any error, dialog or request for a resource."""
    problems = []
    with browser.new_context(offline=True) as context:

        def open_file(path, width=1200):
            page = context.new_page()
            page.set_viewport_size({"width": width, "height": 800})
            page.on("pageerror", lambda error: problems.append(error))
            page.on("dialog", lambda dialog: (problems.append(dialog), dialog.dismiss()))
            page.on("console", lambda message: message.type == "error" and problems.append(message))
            page.on("request", lambda request: request.url != path.as_uri() and problems.append(request))
            page.goto(path.as_uri())
            page.frames[-1].wait_for_selector("#explorer-attenuation canvas")
            return page

        yield open_file
    assert not problems


def select_scenario(page, imt, mechanism, **predictors):
    """Set the controls of `page` to `imt`, `mechanism` and the values of `predictors`."""
    axes = json.loads(page.locator("#explorer-data").text_content())["axes"]
    page.get_by_label("Measure").select_option(label=imt)
    page.get_by_label("Mechanism").select_option(label=mechanism)
    for name, value in predictors.items():
        page.locator(f"input[name={name}]").fill(str(axes[name].index(value)))
        assert float(page.locator(f"output[name={name}-value]").text_content()) == value


def assert_curves_match(page, figure, model, **scenario):
    """Assert that the lines and bands of `figure` on `page` are those of `model` at `scenario`."""
    drawn, expected = page.evaluate(READ_SOURCE, f"{figure}-composite"), model.predict(**scenario).squeeze()
    assert drawn["median"] == pytest.approx(np.exp(expected["ln_median"].to_numpy()), rel=0.01)
    for band, name in {"sigma": "sigma", "sigmaMu": "sigma_mu"}.items():
        for edge, sign in {"Low": -1, "High": 1}.items():
            widths = sign * np.log(np.divide(drawn[band + edge], drawn["median"]))
            assert widths == pytest.approx(expected[name].to_numpy(), rel=0.01)
    assert (np.isnan(drawn["inside"]) == expected["outside_data"].to_numpy()).all()
    candidates = model.predict_candidates(**scenario)["ln_median"].transpose("candidate", ...).squeeze()
    drawn_candidates = np.array(page.evaluate(READ_SOURCE, f"{figure}-candidates")["median"])
    assert drawn_candidates == pytest.approx(np.exp(candidates.to_numpy()), rel=0.01)


@pytest.mark.usefixtures("blank_report_images")
def test_the_report_shows_the_values_of_predict(open_page, small_model, small_records, tmp_path):
    page = open_page(sc.write_report(small_model, tmp_path / "report.html", records=small_records))
    distances = page.evaluate(READ_SOURCE, "attenuation-composite")["x"]
    periods = page.evaluate(READ_SOURCE, "spectrum-composite")["x"]
    assert {0.2, 0.5, 1} < set(periods)
    spectral_imts = [f"SA({period})" for period in periods]
    for imt, mechanism, rake, predictors in [
        ("SA(1.0)", "Normal", -90, {"mag": 8.25, "vs30": 200, "rjb": 3}),
        ("PGA", "Reverse", 90, {"mag": 5.5, "vs30": 400, "rjb": 30}),
    ]:
        select_scenario(page, imt, mechanism, **predictors)
        scenario = {**predictors, "rake": rake, "hypo_depth": 10}
        assert_curves_match(page, "attenuation", small_model, imts=imt, **scenario | {"rjb": distances})
        assert_curves_match(page, "spectrum", small_model, imts=spectral_imts, **scenario)
        printed = float(page.locator("#explorer-table td").nth(1).text_content())
        median = np.exp(small_model.predict(imts=imt, **scenario)["ln_median"].item())
        assert printed == pytest.approx(median, rel=0.01)

    # The records are those of the static figures, at the same heights.
    del scenario["rjb"]
    [static] = sc.plot.attenuation(small_model, small_records, **scenario).findobj(
        lambda artist: artist.get_gid() == "records"
    )
    drawn = page.evaluate(READ_SOURCE, "attenuation-records")
    assert len(drawn["y"]) > 50
    assert sorted(drawn["y"]) == pytest.approx(sorted(static.get_ydata()), rel=0.03)
    means = sc.plot.spectra(small_model, small_records, **scenario, rjb=30, candidates="hidden").lines[-1]
    assert page.evaluate(READ_SOURCE, "spectrum-records")["y"] == pytest.approx(
        means.get_ydata()[[0, -1]], rel=0.01
    )

    page.set_viewport_size({"width": 360, "height": 700})
    page.locator("#explorer-spectrum").scroll_into_view_if_needed()
    page.wait_for_function("() => document.documentElement.scrollWidth <= 360")
    upper, lower = (
        page.locator(f"#explorer-{name} canvas").first.bounding_box() for name in ("attenuation", "spectrum")
    )
    assert upper["y"] + upper["height"] < lower["y"]
    assert 300 < upper["width"] == lower["width"] < 360


def test_a_notebook_shows_a_measure_off_the_spectrum_and_keeps_names_as_text(open_page, tmp_path):
    @sc.gmpe(imts=["PGV"], name=MARKUP)
    def local(imt, mag, rjb):
        return 5.5 + 1.3 * (mag - 6) - 1.1 * np.log(rjb + 6), 0.4, 0.55

    records = simulate_records(
        imts=["PGV"], truth=lambda table, imt: local(imt, table["mag"], table["rjb"])[0]
    )
    records["event_id"] += MARKUP
    model = sc.combine(records, ["BooreEtAl2014", local], sc.Recipe(adjust=False))
    (tmp_path / "cell.html").write_text(sc.create_explorer(model, records)._repr_html_(), "utf-8")
    page = open_page(tmp_path / "cell.html")
    frame = page.frames[-1]
    assert MARKUP in frame.locator("#explorer-table td.text").all_text_contents()
    assert "PGV (cm/s)" in frame.locator("#explorer-scenario").text_content()
    assert frame.locator("#explorer-spectrum").count() == 0
    frame.wait_for_function("() => Math.abs(innerHeight - document.documentElement.offsetHeight) < 2")

    drawn = frame.evaluate(READ_SOURCE, "attenuation-records")
    x, y = frame.evaluate(
        """([x, y]) => {
            const {frame} = Bokeh.index.roots[0];
            return [frame.x_scale.compute(x), frame.y_scale.compute(y)];
        }""",
        [drawn["x"][0], drawn["y"][0]],
    )
    frame.locator("#explorer-attenuation").hover(position={"x": x, "y": y})
    frame.get_by_text(drawn["label"][0]).first.wait_for()
    assert frame.locator("img").count() == 0


def test_a_large_model_gets_a_coarser_grid_and_keeps_its_rare_records(
    small_model, small_records, monkeypatch
):
    monkeypatch.setattr(values, "_MAX_GRID_VALUES", 50_000)
    monkeypatch.setattr(values, "_MAX_RECORDS", 150)
    data = sc.create_explorer(small_model, small_records).data
    assert np.prod(data["lnMedians"]["shape"]) + np.prod(data["sigmas"]["shape"]) <= 50_000
    assert (len(data["records"]["mag"]), data["records"]["totalCount"]) == (150, len(small_records))
    assert max(data["records"]["mag"]) == pytest.approx(small_records["mag"].max(), abs=0.25)


def test_the_explorer_of_many_measures_is_under_3_mb(tmp_path):
    imts = [f"SA({period:.3g})" for period in np.geomspace(0.05, 4, 28)]
    records = simulate_records(imts=imts, events=10)
    model = sc.combine(records, "active-crust", sc.Recipe(adjust=False))
    assert sc.create_explorer(model, records).save(tmp_path / "explorer.html").stat().st_size < 3e6
