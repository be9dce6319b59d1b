"""Components, verticals and damping that a header or a file name states."""

import pandas as pd
import pytest
from assertions import raises_input_error

import seismocombo as sc

PREDICTORS = {"event_id": ["a"], "mag": 6.0, "rrup": 30.0}
ESM = {"event_id": ["a"], "ev_depth_km": 8, "station_code": "S", "epi_dist": 20, "Mw": 5.0}


def read_table(intensities, **options):
    return sc.read_flatfile(pd.DataFrame(PREDICTORS | intensities), **options)


@pytest.mark.parametrize(
    ("intensities", "component", "expected"),
    [
        ({"PGA (RotD100)": 0.1}, "RotD100", {"PGA": 0.1}),
        ({"PGA": 0.3, "rotd50_pga": 0.1}, "RotD50", {"PGA": 0.1}),
        ({"PGA": 0.1, "PGA_RotD100": 0.2, "PGA_vert": 0.05, "SA_0.2_vert": 0.1}, "RotD50", {"PGA": 0.1}),
        ({"PGA": 0.1, "f5.0000SA_GM": 0.2}, "geometric_mean", {"PGA": 0.1, "SA(0.2)": 0.2}),
        ({"PGA_LHC": 0.1, "f1.0000SA_LHC": 0.05}, "larger", {"PGA": 0.1, "SA(1.0)": 0.05}),
        ({"pga_ew_gal": 98.0665, "pga_ns_gal": 392.266, "pga_ud_gal": 9}, "geometric_mean", {"PGA": 0.2}),
        ({"U_pga": 0.1, "V_pga": 0.4, "W_pga": 0.9}, "geometric_mean", {"PGA": 0.2}),
        ({"PGA": 0.1, "pSA_0.5_20pc": 0.1, "pSA_0.5_5pc": 0.2}, "RotD50", {"PGA": 0.1, "SA(0.5)": 0.2}),
        ({"PGA": 0.1, "Sa_0.2": 0.2, "Sa_1": 0.05}, "RotD50", {"PGA": 0.1, "SA(0.2)": 0.2, "SA(1.0)": 0.05}),
        # These spectra are in another unit than PGA, or by frequency, so they stay unread.
        ({"PGA": 0.001, "Sa_0.2": 2.0}, "RotD50", {"PGA": 0.001}),
        ({"PGA": 0.1, "Sa_0.5": 0.02, "Sa_5.0": 0.2}, "RotD50", {"PGA": 0.1}),
    ],
)
def test_intensity_headers_give_the_measure_and_the_component(intensities, component, expected):
    records = read_table(intensities)
    imts = sc.records.recorded_imts(records)
    assert (records.loc[0, "component"], records.loc[0, list(imts)].to_dict()) == (
        component,
        pytest.approx(expected),
    )
    pd.testing.assert_frame_equal(sc.read_flatfile(pd.DataFrame(records.to_dict("series"))), records)


@pytest.mark.parametrize(
    ("header", "component"),
    [
        ("acc_geomean", "geometric_mean"),
        ("PGA GMRotI50", "GMRotI50"),
        ("PGA_EW", "random"),
        ("peak", "RotD50"),
    ],
)
def test_a_mapped_header_gives_its_component(header, component):
    assert read_table({header: 0.1}, columns={"PGA": header}).loc[0, "component"] == component


@pytest.mark.parametrize(
    ("columns", "code"),
    [
        *(({"PGA": header}, "vertical_table") for header in ("PGA_Vert", "PGAv", "pga (UD)", "Z_pga")),
        ({"PGA_h1": "PGA_EW", "PGA_h2": "PGA_UD"}, "vertical_table"),
        ({"PGA": "PGA_RotD00"}, "unsupported_component"),
        ({"PGA": "PGA_RotD50", "SA(1.0)": "T1_RotD100"}, "mixed_components"),
        *(
            ({"SA(1.0)": header}, "unsupported_damping")
            for header in ("SA1_20pc", "SA(T=1, D=0.020)", "T1 2%")
        ),
    ],
)
def test_a_mapped_header_that_cannot_be_honoured_is_refused(columns, code):
    with raises_input_error(code):
        read_table(dict.fromkeys(columns.values(), 0.1), columns=columns)


def test_esm_names_its_vertical_w():
    table = pd.DataFrame(ESM | {"U_pga": 50, "V_pga": 40, "W_pga": 30})
    assert sc.read_flatfile(table, columns={"PGA": "V_pga"}).loc[0, "component"] == "random"
    with raises_input_error("vertical_table", header="W_pga"):
        sc.read_flatfile(table, columns={"PGA": "W_pga"})


@pytest.mark.parametrize(
    ("name", "component"),
    [
        ("PSA_05pc_GeoMean.csv", "geometric_mean"),
        ("PSA_05pc_LargerHorizontalComponent.csv", "larger"),
        ("Flatfile_RotD100_d050.csv", "RotD100"),
        ("vertex_ver2_2020.csv", "RotD50"),
    ],
)
def test_a_file_name_gives_the_component(name, component, save):
    path = save("event_id,mag,rrup,SA(1.0)\na,6,30,0.1\n", name)
    assert sc.read_flatfile(path).loc[0, "component"] == component


@pytest.mark.parametrize(
    ("name", "code", "fill"),
    [
        ("PSA_05pc_vertical.csv", "vertical_table", {"component": "RotD50"}),
        ("Flatfile_RotD50_d005.csv", "unsupported_damping", {"damping": 5}),
        ("spectra damping 0.1.csv", "unsupported_damping", {"damping": 0.05}),
    ],
)
def test_a_file_name_is_refused_unless_it_is_overruled(name, code, fill, save):
    path = save("event_id,mag,rrup,psa\na,6,30,0.1\n", name)
    with raises_input_error(code):
        sc.read_flatfile(path, columns={"SA(1.0)": "psa"})
    records = sc.read_flatfile(path, columns={"SA(1.0)": "psa"}, fill=fill)
    assert len(sc.read_flatfile(save(records.to_csv(index=False), name))) == 1


def test_a_column_of_channels_with_verticals_is_refused():
    with raises_input_error("ambiguous_columns", candidates={"component": ["Channel"]}):
        read_table({"event_id": ["a"] * 3, "Channel": ["HNE", "HNN", "HNZ"], "PGA": [0.1, 0.2, 0.05]})


@pytest.mark.parametrize("header", ["W_pga", "PGA垂直", "PGA_鉛直"])
def test_a_lone_vertical_is_not_read_as_a_horizontal(header):
    with raises_input_error("vertical_table", header=header):
        read_table({header: 0.1}, columns={"PGA": header})
    assert read_table({"PGA_N": 0.1, "PGA_W": 0.4})["PGA"].item() == pytest.approx(0.2)
