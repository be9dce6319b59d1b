"""The report's sections, figures and tables, read back from its HTML."""

import base64
import io
import re
import tomllib
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from assertions import raises_input_error
from matplotlib.image import imread
from scipy.spatial.distance import cdist
from simulated_network import ERGODIC, simulate_network
from simulated_records import POOL, compute_ln_medians, simulate_records

import seismocombo as sc
from seismocombo.core.sphere import to_cartesian
from seismocombo.report.page import Report

SECTION_ANCHORS = [
    "verdict",
    "findings",
    "scores",
    "data",
    "candidates",
    "model",
    "explorer",
    "residuals",
    "beyond",
    "sensitivity",
    "sigma",
    "correlation",
    "branches",
    "provenance",
]
# The attributes of the data and of three inline scripts.
EXPLORER_SCRIPTS = [{"type": "application/json", "id": "explorer-data"}, {}, {}, {}]


class Page(HTMLParser):
    """A parsed report: its `elements` as (tag, attributes), its `texts`, and all of them as one `text`."""

    def __init__(self, path):
        super().__init__()
        self.elements, self.texts = [], []
        self.feed(path.read_text(encoding="utf-8"))
        self.text = " ".join(" ".join(self.texts).split())

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        if self.cdata_elem != "script":
            self.texts.append(data)

    def list_attributes(self, tag, attribute):
        return [attributes[attribute] for name, attributes in self.elements if name == tag]

    def read_csv(self, name):
        """Read the embedded CSV file of the table `name`."""
        (link,) = [
            attributes["href"]
            for _, attributes in self.elements
            if attributes.get("download") == f"{name}.csv"
        ]
        return pd.read_csv(io.BytesIO(base64.b64decode(link.partition(",")[2])))


@pytest.fixture(scope="module")
def validated_model(small_model, small_records):
    return small_model.with_validation(sc.validate(small_records, POOL))


@pytest.fixture(scope="module")
def page(validated_model, small_records, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    return Page(
        sc.write_report(validated_model, path, records=small_records, command="seismocombo build a.csv -o b")
    )


@pytest.mark.slow
def test_report_opens_with_the_verdict_and_its_range(page, validated_model):
    assert page.list_attributes("h2", "id") == SECTION_ANCHORS
    low, high = validated_model.equation.support.get_range("mag")
    verdict = " ".join(sc.verdict(validated_model.validation).split())
    assert f"Verdict {verdict} The records span M {low:.1f}-{high:.1f}" in page.text


def test_report_embeds_its_figures_and_loads_nothing(page):
    data_urls = page.list_attributes("img", "src")
    assert len(set(data_urls)) >= 20
    for data_url in data_urls:
        assert (
            imread(io.BytesIO(base64.b64decode(data_url.removeprefix("data:image/png;base64,")))).std() > 0.05
        )
    links = [
        link
        for link in page.list_attributes("a", "href")
        if not link.startswith(("#figure-", "data:text/csv;"))
    ]
    assert links == [f"#{name}" for name in SECTION_ANCHORS]
    assert not {"link", "iframe"} & {tag for tag, _ in page.elements}
    assert [attributes for tag, attributes in page.elements if tag == "script"] == EXPLORER_SCRIPTS


def test_reported_numbers_match_the_model(page, validated_model):
    scenario = {"mag": 7, "vs30": 760, "rake": 0, "hypo_depth": 10, "imts": "PGA"}
    far, near = (validated_model.predict(rjb=rjb, **scenario).squeeze() for rjb in (30, 20))
    assert f" 7 30 {np.exp(far['ln_median'].item()):.3g} " in page.text
    assert "PGA 7 " + " ".join(f"{near[name].item():.3f}" for name in ("sigma", "tau", "phi")) in page.text
    score = validated_model.validation.query("imt == 'all' and method == 'composite'").iloc[0]
    assert (
        "Composite {mse:.3f} {mse_ratio:.3f} {ratio_low:.3f} to {ratio_high:.3f}".format(**score) in page.text
    )
    for expected_text in (*validated_model.choice["reason"], validated_model.provenance["records"]["sha256"]):
        assert expected_text in page.text


def test_report_quotes_the_command_and_the_recipe(page, validated_model):
    assert "seismocombo build a.csv -o b" in page.texts
    (recipe,) = [text for text in page.texts if "max_regimes = " in text]
    assert sc.Recipe(**tomllib.loads(recipe)) == validated_model.recipe


@pytest.mark.slow
def test_a_loaded_model_without_records_or_scores_still_has_ten_figures(small_model, tmp_path):
    small_model.save(tmp_path / "model.json")
    page = Page(sc.write_report(sc.Composite.load(tmp_path / "model.json"), tmp_path / "report.html"))
    assert len(page.list_attributes("img", "src")) >= 10
    assert "has not been validated" in page.text
    assert "records were not given" in page.text
    assert f"-c {POOL[0]} -c {POOL[1]}" in page.text


def compute_stepped_truth(table, imt):
    return compute_ln_medians(POOL[:1], table, imt)[0] + np.where(table["rrup"] < 23, 1.0, -1.0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("simulation_options", "recipe_options", "pool", "expected_pattern"),
    [
        (
            {"imts": ["SA(1.0)"], "truth": compute_stepped_truth},
            {"method": "published", "max_regimes": 2},
            POOL,
            "do not use it for design.* 2 distance regimes",
        ),
        ({"events": 1, "imts": ["PGA"]}, {}, POOL, "cannot be validated"),
        (
            {"events": 4, "per_event": 1, "imts": ["PGV"]},
            {"adjust": False},
            POOL[:1],
            "This is the pool.s average.*not a regional model",
        ),
    ],
)
def test_unusual_models_are_reported_with_their_caveats(
    simulation_options, recipe_options, pool, expected_pattern, tmp_path
):
    records, recipe = simulate_records(**simulation_options), sc.Recipe(**recipe_options)
    model = sc.combine(records, pool, recipe).with_validation(sc.validate(records, pool, recipe))
    page = Page(sc.write_report(model, tmp_path / "report.html", records=records))
    assert re.search(expected_pattern, page.text)
    assert len(page.list_attributes("img", "src")) >= 10
    assert "nan" not in page.text.lower().split()


@pytest.mark.slow
def test_names_are_escaped(tmp_path):
    station, name = "=<img src=x onerror=alert(1)>{0}é", "<b>{{ 7*7 }}$\\x$"

    @sc.gmpe(imts=["PGA"], name=name)
    def local_relation(imt, mag, rjb):
        return mag - 6.3 - np.log(rjb + 6)

    records = simulate_records(imts=["PGA"])
    records.loc[0, "PGA"] /= 100
    records["station_id"] = records["station_id"].replace(records["station_id"][0], station)
    path = tmp_path / "a&b 'c'.csv"
    records.to_csv(path, index=False)
    model = sc.combine(path, [*POOL[:2], local_relation])
    page = Page(sc.write_report(model, tmp_path / "report.html", records=path, command="</pre><script>"))
    assert {station, name, path.name, "</pre><script>"} <= set(page.texts)
    assert [attributes for tag, attributes in page.elements if tag == "script"] == EXPLORER_SCRIPTS
    assert all(data_url.startswith("data:") for data_url in page.list_attributes("img", "src"))
    assert f"'{station}" in set(page.read_csv("stations")["Station"])


def test_input_error_leaves_the_existing_report(small_model, tmp_path):
    (tmp_path / "report.html").write_text("old")
    with raises_input_error("no_model_imts"):
        sc.write_report(small_model, tmp_path / "report.html", records=simulate_records(imts=["PGV"]))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_every_table_has_a_csv_file_with_its_numbers(page, validated_model, small_records):
    # The verdict's table repeats rows of the scores, and the explorer's changes with its controls.
    tables = [attributes for tag, attributes in page.elements if tag == "table"]
    assert [attributes for attributes in tables if attributes] == [
        {"class": "summary"},
        {"id": "explorer-table"},
    ]
    assert len(tables) - 2 == sum("download" in attributes for _, attributes in page.elements)
    stations = page.read_csv("stations").set_index("Station")["SA(1.0): term"]
    expected = validated_model.stations.query("imt == 'SA(1.0)'").set_index("station_id")["term"]
    pd.testing.assert_series_equal(stations.sort_index(), expected, check_names=False, check_index_type=False)
    earthquakes = page.read_csv("earthquakes").set_index("Earthquake")
    terms = sc.residuals(small_records, validated_model, "PGA").groupby("event_id")["event_term"].first()
    assert earthquakes["M"].is_monotonic_decreasing
    assert earthquakes["PGA: term"].to_dict() == pytest.approx(terms.to_dict(), abs=1e-4)


def test_report_shows_three_imts_and_no_regime_figure_for_one_regime(page):
    captions = page.list_attributes("img", "alt")
    for imt in ("PGA", "SA(0.2)", "SA(1.0)"):
        assert f"Within-event residuals against distance, {imt}." in captions
        assert any(caption.startswith(f"{imt} over the pool's average") for caption in captions)
    assert sum(caption.startswith("Earthquake e") for caption in captions) == 3
    assert not [caption for caption in captions if re.search("regime|weight in", caption)]


@pytest.mark.slow
@pytest.mark.usefixtures("blank_report_images")
def test_each_finding_links_to_its_own_figure(tmp_path):
    records = simulate_records(magnitudes=(4.5, 6.2), events=40)
    largest_id = records["event_id"][records["mag"].idxmax()]
    records["SA(1.0)"] *= np.exp(0.9 + 0.2 * (records["hypo_depth"] - 10))
    records.loc[records["event_id"] == largest_id, ["PGA", "SA(1.0)"]] *= 5
    model = sc.combine(records, POOL, sc.Recipe(keep_earthquakes=[largest_id]))
    report = Report.from_model(model, records, None)
    page = Page(report.write(tmp_path / "report.html", None))
    # The explorer's figures have no id and no image.
    ids = [attributes["id"] for tag, attributes in page.elements if tag == "figure" and attributes]
    captions = dict(zip(ids, page.list_attributes("img", "alt"), strict=True))
    links = [captions[link[1:]] for link in page.list_attributes("a", "href") if link.startswith("#figure-")]
    linked = {finding.code: caption for finding, caption in zip(report.findings, links, strict=True)}
    assert linked == {
        "trend": "Event terms against depth, SA(1.0).",
        "event_mean": f"Earthquake {largest_id}.",
        "outside_pool": "SA(1.0) over the pool's average. Red is higher.",
        "few_design_earthquakes": "Where the records lie in magnitude and distance.",
    }
    text_offsets = [page.text.index(finding.text) for finding in report.findings]
    assert text_offsets == sorted(text_offsets)


@pytest.mark.slow
@pytest.mark.usefixtures("blank_report_images")
def test_report_recommends_the_planted_spatial_model(tmp_path):
    table = simulate_network(25, 200, 80, degrees=0.5)
    rng, sites = np.random.default_rng(0), to_cartesian(table["lon"], table["lat"])
    for rows in table.groupby("event_id").indices.values():
        cholesky_factor = np.linalg.cholesky(np.exp(-3 * cdist(sites[rows], sites[rows]) / 40.7))
        table.loc[rows, "scatter"] = 0.55 * cholesky_factor @ rng.normal(size=len(rows)) + rng.normal(0, 0.3)
    records = table.assign(PGA=np.exp(ERGODIC(table, "PGA") + table["scatter"]))
    model = sc.combine(records, POOL, sc.Recipe(nonergodic=False))
    page = Page(sc.write_report(model, tmp_path / "report.html", records=records))
    assert "favour ground_motion_correlation_model = JB2009 (vs30_clustering True)" in page.text
    low, high = page.read_csv("ranges").filter(like="interval").iloc[0]
    assert 30 < low < 40.7 < high < 55


def test_small_pool_ratios_are_drawn_on_a_finer_scale():
    def compute_truth(table, imt):
        return compute_ln_medians(POOL[:1], table, imt)[0] + 0.05

    records = simulate_records(compute_truth, imts=["PGA"], tau=0.01, phi_s2s=0.01, phi_ss=0.02)
    with sc.plot.off_screen():
        bands = sc.plot.pool_ratio(sc.combine(records, POOL[:1])).collections[0]
    assert np.exp(bands.levels[-1]) == pytest.approx(1.1)
    assert sum(len(band) > 0 for band in bands.get_paths()) > 1
