"""Every common way of saving a file gives the same table, or an error that identifies the cause."""

import bz2
import gzip
import io
import lzma
import re
import zipfile

import openpyxl
import pandas as pd
import pytest
from assertions import count_history, raises_input_error

import seismocombo as sc
from seismocombo.core.io import contents
from seismocombo.core.io.csv_writer import write_csv
from seismocombo.records import read_scenarios


def to_european_format(text):
    return re.sub(r"(?<=\d)\.(?=\d)", ",", text.replace(",", ";"))


def create_zip(data, names=("table.csv",)):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, data)
    return buffer.getvalue()


def transform_header(text, transform):
    header, rows = text.split("\n", 1)
    return f"{transform(header)}\n{rows}"


VARIATIONS = {
    "semicolons and decimal commas": to_european_format,
    "thousands marks": lambda text: to_european_format(text).replace("1200", "1.200,0"),
    "quoted thousands": lambda text: text.replace("1200", '"1,200.0"'),
    "tabs": lambda text: text.replace(",", "\t"),
    "spaces after commas": lambda text: text.replace(",", " , "),
    "upper-case header": lambda text: transform_header(text, str.upper),
    "other names": lambda text: text.replace("event_id", "Event ID").replace("mag", "Mw"),
    "other spelling of SA": lambda text: text.replace("SA(1.0)", "sa(1.000)"),
    "standard units in the header": lambda text: text.replace("rjb", "R_JB [km]").replace("PGA", "PGA (g)"),
    "period with its unit": lambda text: text.replace("SA(1.0)", "SA (T = 1 s)"),
    "commented header": lambda text: "# " + text,
    "one column with decimal commas": lambda text: to_european_format(text).replace("10,5", "10.5"),
    "title rows": lambda text: "Records of the survey, 2020\n\nsource: us\n" + text,
    "separator hint": lambda text: "sep=;\n" + to_european_format(text),
    "empty rows": lambda text: text.replace("\ne2", "\n\n,,,,,,,,,,\ne2") + "\n\n",
    "note below": lambda text: text + "\nChecked in May\n",
    "trailing delimiters": lambda text: text.replace("\n", ",,\n"),
    "Windows line ends": lambda text: text.replace("\n", "\r\n"),
    "day-first dates": lambda text: text.replace("2019-07-14", "14.07.2019").replace(
        "2020-01-02", "02.01.2020"
    ),
    "minus sign": lambda text: text.replace("-90", "\N{MINUS SIGN}90"),
    "sentinel": lambda text: text.replace("0.05,", "0.05,-999"),
    "NA": lambda text: text.replace("0.05,", "0.05,NA"),
    "rake beyond 180": lambda text: text.replace("-90", "270"),
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "Windows-1252": lambda text: to_european_format(text).encode("cp1252"),
    "UTF-16": lambda text: text.replace(",", "\t").encode("utf-16"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "bzip2": lambda text: bz2.compress(text.encode()),
    "xz": lambda text: lzma.compress(text.encode()),
    "zip": lambda text: create_zip(text),
}


@pytest.mark.slow
@pytest.mark.parametrize("variation", VARIATIONS)
def test_variations_give_the_same_table(variation, flatfile_text, save):
    expected = sc.read_flatfile(save(flatfile_text))
    assert expected["event_id"].tolist() == ["007", "007", "e2", "e2"]
    assert expected["PGA"].tolist() == [0.215, 0.05, 1.125, 0.00012]
    actual = sc.read_flatfile(save(VARIATIONS[variation](flatfile_text), "actual.csv"))
    pd.testing.assert_frame_equal(actual, expected, check_exact=True)


@pytest.mark.slow
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_non_ascii_text_late_in_a_long_file_is_decoded(encoding, save):
    stations = [*map(str, range(9000)), *(f"Šibenik-Süd{n}" for n in range(9000))]
    text = "event_id;station_id;mag;rjb;PGA\n" + "".join(f"a;{name};6;12,5;0,1\n" for name in stations)
    assert sc.read_flatfile(save(text, encoding=encoding))["station_id"].tolist() == stations


def test_workbook_and_parquet(flatfile_text, save, tmp_path):
    expected = sc.read_flatfile(save(flatfile_text))
    table = pd.read_csv(io.StringIO(flatfile_text), dtype={"event_id": str}, parse_dates=["event_time"])
    table.to_parquet(tmp_path / "table.parquet")
    with pd.ExcelWriter(tmp_path / "table.xlsx") as book:
        pd.DataFrame({"About": ["Our records"]}).to_excel(book, sheet_name="Notes")
        table.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
    for name in ("table.parquet", "table.xlsx"):
        pd.testing.assert_frame_equal(sc.read_flatfile(tmp_path / name), expected)


def test_units_row_below_the_header_is_applied(save):
    records = sc.read_flatfile(save("event_id,mag,rjb,PGA\n,-,(m),cm/s2\na,6,12000,98.0665\n"))
    assert records.loc[0, ["rjb", "PGA"]].tolist() == pytest.approx([12, 0.1])


def test_written_csv_round_trips_exactly(flatfile_text, save, tmp_path):
    records = sc.read_flatfile(save(flatfile_text.replace("B2", "=cmd()").replace("e2", "-a")))
    write_csv(records, tmp_path / "out.csv")
    assert "'=cmd()" in (tmp_path / "out.csv").read_text(encoding="utf-8")
    pd.testing.assert_frame_equal(sc.read_flatfile(tmp_path / "out.csv"), records, check_exact=True)


# Each case has a transformation of the valid text, and the code and values of the expected error.
INVALID_FILES = {
    "text for a number": (
        lambda text: text.replace("5.25", "about 5", 1),
        "not_a_number",
        {"header": "mag", "row": 4, "cell": "'about 5'"},
    ),
    "long row": (lambda text: text.replace("40.1", "40,1"), "ragged_row", {"row": 3, "cell_count": 12}),
    "short row": (lambda text: text[: text.index(",420")], "ragged_row", {"row": 5, "cell_count": 7}),
    "two PGA columns": (lambda text: text.replace("SA(1.0)", "pga"), "duplicate_column", {"column": "PGA"}),
    "no magnitude": (lambda text: text.replace("mag", "size"), "missing_column", {"column": "mag"}),
    "no intensity": (lambda text: text.replace("PGA,SA(1.0)", "a,b"), "missing_column", {"column": "PGA"}),
    "unknown unit": (
        lambda text: text.replace("PGA", "PGA (counts)"),
        "unknown_unit",
        {"unit": "counts", "column": "PGA"},
    ),
    "negative distance": (
        lambda text: text.replace("40.1", "-40.1"),
        "out_of_range",
        {"column": "rjb", "row": 3, "value": -40.1},
    ),
    "blank event id": (
        lambda text: text.replace("007,B2", ",B2"),
        "blank_value",
        {"column": "event_id", "row": 3},
    ),
    "summary row": (lambda text: text + "Mean,,,5.9,0,9,49,790,,0.3,0.04\n", "summary_row", {}),
    "unknown boolean": (lambda text: text.replace("true", "maybe"), "unknown_code", {"cell": "'maybe'"}),
    "ambiguous comma": (
        lambda _: "event_id;mag;rjb;PGA\na;6;1,250;1\n",
        "ambiguous_decimal_mark",
        {"cell": "'1,250'"},
    ),
    "ambiguous point": (
        lambda text: to_european_format(text).replace("3,125", "3.125"),
        "ambiguous_decimal_mark",
        {"cell": "'3.125'"},
    ),
    "unclosed quote": (lambda text: text.replace("0.11", '"0.11'), "unclosed_quote", {}),
    "local magnitude": (lambda text: text.replace("mag", "Magnitude (ML)"), "not_moment_magnitude", {}),
    "header only": (lambda text: text.split("\n")[0], "no_records", {}),
    "truncated gzip": (lambda text: gzip.compress(text.encode())[:-20], "file_damaged", {}),
    "two files in a zip": (
        lambda text: create_zip(text, ("a.csv", "b.csv")),
        "ambiguous_archive",
        {"file_count": 2},
    ),
    "binary": (lambda _: bytes(range(256)), "not_text", {}),
}


@pytest.mark.parametrize("case", INVALID_FILES)
def test_invalid_file_is_rejected_with_its_name_and_the_cause(case, flatfile_text, save):
    transform, code, values = INVALID_FILES[case]
    with raises_input_error(code, **values) as raised:
        sc.read_flatfile(save(transform(flatfile_text)))
    assert "table.csv" in str(raised.value)


def test_stated_encoding_applies_to_records_and_scenarios(flatfile_text, save):
    path = save(flatfile_text.replace("Köln", "Kahramanmaraş"), encoding="cp1254")
    for read in (sc.read_flatfile, read_scenarios):
        assert read(path, encoding="cp1254").loc[0, "station_id"] == "Kahramanmaraş"
        with raises_input_error("undecodable_text", encoding="utf-8"):
            read(path, encoding="utf-8")


def test_ambiguous_dates_are_never_guessed(flatfile_text, save):
    path = save(flatfile_text.replace("2019-07-14", "07/04/2019").replace("2020-01-02", "01/02/2020"))
    assert count_history(sc.read_flatfile(path), "unparsed_dates") == 4
    with raises_input_error("invalid_condition", cause="ambiguous_dates"):
        sc.read_flatfile(path, where="event_time > '2019-06-01'")


@pytest.mark.parametrize("compress", [bytes, gzip.compress, bz2.compress, lzma.compress, create_zip])
def test_size_limit_applies_to_compressed_files(compress, flatfile_text, save, monkeypatch):
    monkeypatch.setattr(contents, "SIZE_LIMIT", 20_000)
    with raises_input_error("file_too_large"):
        sc.read_flatfile(save(compress((flatfile_text * 100).encode())))


def test_oversized_sheet_is_rejected_before_it_is_read(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["ZZ900000"] = "mag", "x"
    book.save(tmp_path / "stray.xlsx")
    with raises_input_error("file_too_large"):
        sc.read_flatfile(tmp_path / "stray.xlsx")


def test_scenario_files_keep_every_row_and_the_users_columns(save):
    text = "Sites for the dam\n\nSite;Mw;Rjb (m);VS30;Weight\n01;6,5;1500;760;0,25\n01;6,5;1500;760;0,25\n"
    scenarios = read_scenarios(save(text, encoding="cp1252"))
    row = {"Site": "01", "mag": 6.5, "rjb": 1.5, "vs30": 760, "Weight": 0.25}
    assert scenarios.to_dict("records") == [row, row]
