"""A site model in XML without basin depths."""

import subprocess
import sys

import pytest

from seismocombo.exporting.hazard import create_engine_environment

SCRIPT = """
from types import SimpleNamespace
from openquake.commonlib import readinput
from seismocombo.exporting.engine_patches.site_models import read_site_model

oq = SimpleNamespace(
    impact=False,
    site_labels={},
    inputs={"site_model": ["sites.xml"], "job_ini": "job.ini"},
    req_site_params=["vs30", "z1pt0", "z2pt5"],
    reference_depth_to_1pt0km_per_sec=-999.0,
)
try:
    readinput.get_site_model(oq)
except readinput.InvalidFile as error:
    print(str(error).rpartition(": ")[2])
print(read_site_model(readinput.get_site_model, oq)[["vs30", "z1pt0", "z2pt5"]].tolist())
"""


@pytest.mark.slow
@pytest.mark.usefixtures("compiled_engine")
def test_an_omitted_depth_is_the_reference_one(tmp_path):
    (tmp_path / "sites.xml").write_text(
        '<nrml xmlns="http://openquake.org/xmlns/nrml/0.4"><siteModel>'
        '<site lon="10" lat="45" vs30="330" z2pt5="2"/></siteModel></nrml>'
    )
    environment = create_engine_environment(tmp_path)
    output = subprocess.check_output([sys.executable, "-c", SCRIPT], env=environment, cwd=tmp_path, text=True)
    assert output.splitlines() == ["missing parameter z1pt0", "[(330.0, -999.0, 2.0)]"]
