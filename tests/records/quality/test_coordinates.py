"""Coordinates that contradict the distances are rejected, corrected or masked."""

import pytest
from assertions import count_history, raises_input_error

import seismocombo as sc

COORDINATE_COLUMNS = ["hypo_lon", "hypo_lat", "lon", "lat"]


def find_coordinate_error_causes(table):
    """Return the code and values of each cause that the error for `table` gives."""
    with raises_input_error("wrong_coordinate_columns") as raised:
        sc.read_flatfile(table)
    return [(cause.code, cause.values) for cause in raised.value.values["causes"]]


@pytest.mark.parametrize("omitted_columns", [[], ["rjb"]])
@pytest.mark.parametrize("prefix", ["", "hypo_"])
def test_swapped_columns_are_rejected(prefix, omitted_columns, table):
    lon, lat = f"{prefix}lon", f"{prefix}lat"
    swapped = table.rename(columns={lon: lat, lat: lon}).drop(columns=omitted_columns)
    assert ("swapped_pair", {"lon": lon, "lat": lat}) in find_coordinate_error_causes(swapped)


def test_other_errors_in_entire_columns_are_rejected(table):
    both_swapped = table.assign(
        **dict(
            zip(COORDINATE_COLUMNS, (table[COORDINATE_COLUMNS[index]] for index in (1, 0, 3, 2)), strict=True)
        )
    )
    assert ("swapped_both_pairs", {}) in find_coordinate_error_causes(both_swapped)
    with raises_input_error("swapped_latitude", column="lat"):
        sc.read_flatfile(table.assign(lon=34.0, lat=-117.0))
    assert ("wrong_sign", {"column": "lon"}) in find_coordinate_error_causes(table.assign(lon=-table["lon"]))
    with raises_input_error("distances_contradict_coordinates"):
        sc.read_flatfile(table.assign(rjb=table["rjb"] / 111))


@pytest.mark.parametrize("omitted_columns", [[], ["rjb"]])
def test_swapped_station_coordinates_are_corrected(omitted_columns, table, read_twice):
    corrupted = table.copy()
    rows = table["station_id"] == "s3"
    corrupted.loc[rows, ["lon", "lat"]] = table.loc[rows, ["lat", "lon"]].to_numpy()
    records = read_twice(corrupted.drop(columns=omitted_columns))
    assert records[COORDINATE_COLUMNS].equals(table[COORDINATE_COLUMNS])
    assert count_history(records, "swapped_location", ids="s3") > 0


@pytest.mark.parametrize(
    ("key", "name", "column"), [("event_id", "e2", "hypo_lat"), ("station_id", "s3", "lat")]
)
def test_wrong_location_is_masked_and_its_records_are_kept(key, name, column, table, read_twice):
    rows = table[key] == name
    records = read_twice(table.assign(**{column: table[column] + 2 * rows}))
    assert records[column].isna().equals(rows)
    assert count_history(records, "wrong_location", ids=name) == rows.sum()


def test_zero_placeholder_distances_are_dropped(table, read_twice):
    is_corrupted = table.index.isin(table.query("rjb > 60").index[::12]) | (table["event_id"] == "e1")
    records = read_twice(table.assign(rjb=table["rjb"].mask(is_corrupted, 0)), keep_flagged=True)
    assert (records["rjb"] > 0).all()
    assert (
        count_history(records, "distances_contradict_coordinates") == is_corrupted.sum() == 120 - len(records)
    )


def test_zeros_are_not_hidden_by_a_long_rupture_or_a_wrong_epicentre(table, read_twice):
    table.loc[table["event_id"] == "e0", "mag"] = 8.0
    table.loc[table["event_id"] == "e2", "hypo_lat"] += 2
    is_corrupted = table.index.isin(table.groupby("event_id")["rjb"].idxmax())
    records = read_twice(table.assign(rjb=table["rjb"].mask(is_corrupted, 0)))
    assert (len(records), records["rjb"].min() > 0, records["hypo_lat"].isna().sum()) == (110, True, 11)


def test_a_long_rupture_explains_short_distances(table, read_twice):
    assert len(read_twice(table.assign(mag=8.0, rjb=table["rjb"] / 10))) == 120


def test_rounding_is_not_reported(table):
    assert not count_history(
        sc.read_flatfile(table.assign(rrup=table["rjb"] - 0.3)),
        "inconsistent_distances",
        longer="rrup",
        shorter="rjb",
    )
    far = table[["event_id", "mag", "vs30", "PGA"]].assign(rjb=900.0)
    assert not count_history(
        sc.read_flatfile(far.assign(rrup=899.1)), "inconsistent_distances", longer="rrup", shorter="rjb"
    )
    assert count_history(
        sc.read_flatfile(far.assign(rrup=880.0)),
        "inconsistent_distances",
        longer="rrup",
        shorter="rjb",
        max_deficit=20.0,
    )
