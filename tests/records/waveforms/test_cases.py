"""Small synthetic accelerograms that are easily misread, run through `ingest` against their known values."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

CASES = Path(__file__).parent / "cases"
GEOMETRIC_MEAN = ("--component", "geometric_mean")


@pytest.fixture
def ingest(run_cli):
    """A function that ingests a case, and returns the table (None if rejected) and standard error."""

    def run_ingest(case, *options):
        if "at2" not in case:
            pytest.importorskip("obspy")
        exit_code, out, err = run_cli("ingest", CASES / case, *options)
        assert exit_code in (0, 2)
        return None if exit_code else pd.read_csv(io.StringIO(out)), " ".join(err.split())

    return run_ingest


def test_vertical_with_a_location_code_is_not_paired(ingest):
    records, stderr = ingest("02_at2_vertical_paired", *GEOMETRIC_MEAN)
    assert records is None
    assert "other horizontal is missing" in stderr
    assert "vertical" in stderr.replace("02_at2_vertical_paired", "")


@pytest.mark.parametrize("case", ["02_at2_three_components", "11_third_channel_horizontal"])
def test_two_horizontals_are_found_among_three_channels(case, ingest):
    records, _ = ingest(case, *GEOMETRIC_MEAN)
    assert records["PGA"].tolist() == pytest.approx([0.1414], rel=1e-3)


def test_impossible_amplitude_is_rejected_until_the_unit_is_stated(ingest):
    records, stderr = ingest("05_sac_in_g", *GEOMETRIC_MEAN)
    assert records is None
    assert "impossible" in stderr
    assert "--units samples=g" in stderr
    records, _ = ingest("05_sac_in_g", *GEOMETRIC_MEAN, "--units", "samples=g")
    assert records["PGA"].tolist() == pytest.approx([0.1414], rel=1e-3)


def test_borehole_is_excluded_without_keep_flagged(ingest):
    records, stderr = ingest("06_borehole", *GEOMETRIC_MEAN)
    assert records["PGA"].tolist() == pytest.approx([0.2], rel=1e-3)
    assert "borehole" in stderr.replace("06_borehole", "")
    records, _ = ingest("06_borehole", *GEOMETRIC_MEAN, "--keep-flagged")
    assert records["sensor_depth"].tolist() == [0, 150]
    assert records["kept_despite"].fillna("").tolist() == ["", "borehole"]


def test_one_sample_per_second_gives_only_long_periods(ingest):
    records, _ = ingest("07_one_sample_a_second", "--periods", "0.01,1,5")
    assert records[["PGA", "PGV", "SA(0.01)", "SA(1.0)"]].isna().all(axis=None)
    assert records.loc[0, "SA(5.0)"] > 0


def test_old_at2_header_gives_its_date_and_filter(ingest):
    row = ingest("08_old_at2", "--periods", "1,5", "--component", "larger")[0].iloc[0]
    assert row["PGA"] == pytest.approx(0.2)
    assert row["SA(1.0)"] > 0
    assert np.isnan(row["SA(5.0)"])
    assert pd.Timestamp(row["event_time"]) == pd.Timestamp("1987-03-04")


def test_peer_search_results_describe_their_accelerograms(run_cli):
    directory = CASES / "14_peer_download"
    options = ("--metadata", directory / "_SearchResults.csv", "--periods", "1,5")
    exit_code, out, err = run_cli("ingest", directory, *options)
    assert exit_code == 0, err
    records = pd.read_csv(io.StringIO(out))
    assert records[["mag", "rrup", "vs30", "rake"]].to_numpy().tolist() == [[6.5, 14, 420, 90]]
    assert records[["SA(1.0)", "SA(5.0)"]].isna().to_numpy().tolist() == [[False, True]]
