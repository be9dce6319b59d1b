"""Small OpenQuake jobs, derived from the job of the worked study."""

import configparser
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

STUDY_DIRECTORY = Path(__file__).parents[1] / "cli" / "ridgecrest"
CRUST = "Active Shallow Crust"
LEVELS = '{"PGA": logscale(0.01, 2, 12), "SA(0.5)": logscale(0.01, 3, 12)}'

DISAGGREGATION = {
    "calculation_mode": "disaggregation",
    "poes": "0.1",
    "mag_bin_width": "0.5",
    "distance_bin_width": "50",
    "coordinate_bin_width": "5",
    "num_epsilon_bins": "3",
    "disagg_outputs": "Mag",
}
EVENT_BASED = {
    "calculation_mode": "event_based",
    "ses_per_logic_tree_path": "60",
    "ground_motion_correlation_model": "JB2009",
    "ground_motion_correlation_params": '{"vs30_clustering": False}',
    "hazard_curves_from_gmfs": "true",
    "sites": "-117.67 35.62, -117.66 35.62",
}
CONDITIONAL_SPECTRUM = {
    "postproc_func": "conditional_spectrum.main",
    "imt_ref": "SA(0.5)",
    "cross_correlation": "BakerJayaram2008",
}
RUPTURE = {"lon": -117.5, "lat": 35.7, "dep": 9, "mag": 6.5, "rake": 0, "strike": 0, "dip": 90}
SCENARIO = {
    "calculation_mode": "scenario",
    "rupture_dict": RUPTURE,
    "intensity_measure_types": "PGA, SA(1.0)",
    "number_of_ground_motion_fields": "2",
    **dict.fromkeys(
        ["source_model_logic_tree_file", "investigation_time", "intensity_measure_types_and_levels", "poes"]
    ),
}
LOSSES = {"sites": None, "exposure_file": "e.xml", "structural_vulnerability_file": "v.xml"}
EXPOSURE = """<nrml xmlns="http://openquake.org/xmlns/nrml/0.5"><exposureModel id="e" category="buildings">
<description>e</description><conversions><costTypes><costType name="structural" type="aggregated" unit="USD"/>
</costTypes></conversions><assets>assets.csv</assets></exposureModel></nrml>"""
VULNERABILITY = """<nrml xmlns="http://openquake.org/xmlns/nrml/0.5">
<vulnerabilityModel id="v" assetCategory="buildings" lossCategory="structural"><description>v</description>
<vulnerabilityFunction id="brick" dist="LN"><imls imt="{imt}">0.1 1</imls><meanLRs>0.01 0.5</meanLRs>
<covLRs>0 0</covLRs></vulnerabilityFunction></vulnerabilityModel></nrml>"""


def build_loss_files(lon, lat, imt):
    """Return the files of `LOSSES` by name: one asset at `lon`, `lat` that is damaged from `imt` = 0.1."""
    assets = f"id,lon,lat,taxonomy,number,structural\na,{lon},{lat},brick,1,100\n"
    return {"e.xml": EXPOSURE, "v.xml": VULNERABILITY.format(imt=imt), "assets.csv": assets}


def write_job(directory, *, sources=("areaSource", "simpleFaultSource"), **parameters):
    """Copy the study's job to `directory` with only `sources`. `parameters` override it; None removes one."""
    shutil.copytree(STUDY_DIRECTORY, directory, dirs_exist_ok=True)
    text = (directory / "sources.xml").read_text()
    for source_type in {"areaSource", "simpleFaultSource"} - set(sources):
        text = re.sub(f"<{source_type}.*</{source_type}>", "", text, flags=re.DOTALL)
    (directory / "sources.xml").write_text(text)
    study = configparser.ConfigParser()
    study.read(directory / "job.ini")
    study_parameters = {name: value for section in study.values() for name, value in section.items()}
    coarse_parameters = {"intensity_measure_types_and_levels": LEVELS, "area_source_discretization": "40"}
    lines = [
        f"{name} = {value}"
        for name, value in (study_parameters | coarse_parameters | parameters).items()
        if value is not None
    ]
    (directory / "job.ini").write_text("\n".join(["[general]", *lines]))
    return directory / "job.ini"


def write_point_job(directory, **parameters):
    """Write a job whose only source is a point rupture: M 6.5, 10 km below -117.5, 35.7, every 50 years."""
    job = write_job(directory, **parameters)
    source = """<pointSource id="point" name="point">
        <pointGeometry><gml:Point><gml:pos>-117.5 35.7</gml:pos></gml:Point>
        <upperSeismoDepth>0</upperSeismoDepth><lowerSeismoDepth>20</lowerSeismoDepth></pointGeometry>
        <magScaleRel>PointMSR</magScaleRel><ruptAspectRatio>1</ruptAspectRatio>
        <arbitraryMFD><occurRates>0.02</occurRates><magnitudes>6.5</magnitudes></arbitraryMFD>
        <nodalPlaneDist><nodalPlane probability="1" strike="0" dip="90" rake="0"/></nodalPlaneDist>
        <hypoDepthDist><hypoDepth probability="1" depth="10"/></hypoDepthDist></pointSource>"""
    text = (directory / "sources.xml").read_text()
    (directory / "sources.xml").write_text(re.sub("<simpleF.*</areaSource>", source, text, flags=re.DOTALL))
    return job


def replace_in_file(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def build_tree_xml(regions):
    """Build a logic tree in NRML 0.4 from `regions`: {region: [(GMPE text, weight or XML), ...]}."""
    levels = []
    for level_index, (region, gmpes) in enumerate(regions.items()):
        branches = "".join(
            f'<logicTreeBranch branchID="b{level_index}{index}"><uncertaintyModel>{text}</uncertaintyModel>'
            + (weight if isinstance(weight, str) else f"<uncertaintyWeight>{weight}</uncertaintyWeight>")
            + "</logicTreeBranch>"
            for index, (text, weight) in enumerate(gmpes)
        )
        levels.append(
            f'<logicTreeBranchingLevel branchingLevelID="l{level_index}">'
            f'<logicTreeBranchSet branchSetID="s{level_index}" uncertaintyType="gmpeModel" '
            f'applyToTectonicRegionType="{region}">{branches}'
            "</logicTreeBranchSet></logicTreeBranchingLevel>"
        )
    return (
        '<nrml xmlns="http://openquake.org/xmlns/nrml/0.4"><logicTree logicTreeID="mine">'
        f"<!-- reviewed in 2020 -->{''.join(levels)}</logicTree></nrml>"
    )


def run_study(study_directory, output_directory, run_cli):
    """Run the script of the worked study in `study_directory`, and return its commands' standard output.

    The shell passes each `seismocombo` command to `run_cli`, because a new process takes seconds to start.
    """
    search_path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    script = r"""seismocombo() { printf '%s\0' "$@"; echo; read -r; }; source "$0" "$1" """
    outputs = []
    with subprocess.Popen(
        ["bash", "-c", script, study_directory / "run.sh", output_directory],
        env=os.environ | {"PATH": search_path},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as shell:
        for line in shell.stdout:
            exit_code, stdout, stderr = run_cli(*line.split("\0")[:-1])
            assert exit_code == 0, stderr
            outputs.append(stdout)
            print(file=shell.stdin, flush=True)
    assert shell.returncode == 0
    return "".join(outputs)


def snapshot_directory(directory):
    """Map every path below `directory` to its bytes, or to False if it is a directory."""
    return {path: path.is_file() and path.read_bytes() for path in directory.rglob("*")}
