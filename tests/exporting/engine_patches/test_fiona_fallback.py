"""The substitute for fiona, on the calls that the engine makes."""

import json
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyogrio
import pytest
from shapely.geometry import box, shape

from seismocombo.exporting import engine_patches

DIRECTORY = Path(engine_patches.__file__).with_name("fallback")
fiona_open = runpy.run_path(str(DIRECTORY / "fiona.py"))["open"]


@pytest.mark.filterwarnings("ignore:Non closed ring")
def test_features_have_their_geometry_and_properties_as_items_and_attributes(tmp_path):
    # The ring is not closed, as in the engine's own volcanic zones.
    triangle = {"type": "Polygon", "coordinates": [[[0, 0], [2, 0], [0, 1]]]}
    features = [
        {"type": "Feature", "geometry": triangle, "properties": {"code": "A", "SA(1.0)": 0.25}},
        {"type": "Feature", "geometry": None, "properties": {"code": "B", "SA(1.0)": None}},
    ]
    path = tmp_path / "zones.geojson"
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    with fiona_open(str(path), IMMUTABLE="YES") as collection:
        assert collection.crs == "EPSG:4326"
        assert [feature["properties"] for feature in collection] == [item["properties"] for item in features]
        assert shape(collection[0].geometry).area == 1
        assert collection[0]["geometry"]["coordinates"][0][1] == (2, 0)
        assert collection[1].geometry is None


def test_writing_names_the_remedy(tmp_path):
    with pytest.raises(NotImplementedError, match="Install fiona"):
        fiona_open(str(tmp_path / "zones.gpkg"), "w", "GPKG", {})


def test_a_fiona_later_on_the_path_takes_precedence(tmp_path):
    (tmp_path / "fiona.py").write_text("is_installed = True")
    script = "import sys; sys.path[:0] = sys.argv[1:]; import fiona; assert fiona.is_installed"
    subprocess.run([sys.executable, "-c", script, DIRECTORY, tmp_path], check=True)


def test_a_zipped_shapefile_is_read(tmp_path):
    path = tmp_path / "maps" / "mi.shp"
    path.parent.mkdir()
    options = {"geometry_type": "Polygon", "crs": "EPSG:4326"}
    pyogrio.raw.write(
        path, np.array([box(0, 0, 2, 3).wkb], object), [np.array([6.5])], ["PARAMVALUE"], **options
    )
    archive = shutil.make_archive(tmp_path / "maps", "zip", path.parent)
    [feature] = fiona_open(f"zip://{archive}!mi.shp")
    assert (shape(feature.geometry).area, feature.properties) == (6, {"PARAMVALUE": 6.5})
