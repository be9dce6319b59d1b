"""The Python entry point of a hazard comparison."""

from collections.abc import Callable
from pathlib import Path

from seismocombo.exporting.hazard.launcher import ResultTables, run_engine
from seismocombo.exporting.hazard.output_files import check_output_directory, move_outputs
from seismocombo.exporting.hazard.plan import HazardPlan


def compare_hazard(plan: HazardPlan, folder: Path, tell: Callable[[str], None] = print) -> ResultTables:
    """Validate a job, and run it with the composite and with its original tree.

    The engine runs in a scratch directory with a private database. It contacts no server, listens on
    loopback only, writes nothing beside the user's files, and exits when this process does.

    Args:
        plan: The model, the job and the options of the logic tree.
        folder: The output directory for the engine's logs and extra outputs.
        tell: A callback that receives each progress message.

    Returns:
        Each tree's curves: probabilities of exceedance in the job's investigation time, at levels in g (PGV
        in cm/s), with any disaggregation and conditional spectra. For a scenario, each tree's fields.

    Examples:
        >>> plan = HazardPlan(Path("model.json"), Path("job.ini"))
        >>> compare_hazard(plan, Path("hazard")).side_by_side()  # doctest: +SKIP
    """
    check_output_directory(Path(folder))
    with run_engine(plan, tell) as (tables, engine_outputs):
        move_outputs(engine_outputs, Path(folder))
    return tables
