"""The pipeline for scenario tables: the earthquakes and sites to predict for."""

from collections.abc import Collection
from pathlib import Path
from typing import NoReturn

import pandas as pd

from seismocombo.core.columns import COLUMNS, DISTANCES, EXTRAS, FLAGS, PREDICTORS, RUPTURE_DISTANCES
from seismocombo.core.errors import InputError
from seismocombo.core.history import History
from seismocombo.core.io.cells import Cells
from seismocombo.core.io.contents import read_bytes
from seismocombo.core.messages import Message, join_names
from seismocombo.core.tectonics import DEFAULT_SOURCES, parse_setting
from seismocombo.records.derivation.predictors import derive_scenario_predictors, rederive_for_setting
from seismocombo.records.mapping.column_map import ColumnMap
from seismocombo.records.mapping.extra_predictors import fill_default_region
from seismocombo.records.mapping.headers import Layout, find_layout
from seismocombo.records.mapping.translation import normalize_rake, translate_columns
from seismocombo.records.quality.scenario_checks import (
    check_distance_consistency,
    parse_fault_sides,
    reject_misspelt_columns,
)
from seismocombo.records.quality.value_checks import (
    check_distance_units,
    check_extra_predictors,
    check_predictors,
    reject_rows,
)
from seismocombo.records.readers.source_loader import load_table

# The columns that affect a prediction. Any other column of a scenario table is passed through.
_SCENARIO_COLUMNS = {*COLUMNS, "strike", "length", "mechanism", "derived"} - {"event_time", *EXTRAS}


def read_scenarios(path: str | Path, *, encoding: str | None = None) -> pd.DataFrame:
    """Read the scenarios at `path` into the standard columns and units, keeping other columns.

    Nothing is derived. `encoding` is as for `read_flatfile`.
    """
    cells = load_table(read_bytes(Path(path)), Path(path), ColumnMap(), encoding)
    if not len(cells):
        raise InputError(
            "{source} is empty: it has no scenarios below its header.", code="no_scenarios", source=path
        )
    table = _translate_scenarios(cells, History(str(path)))
    for flag in FLAGS:
        if flag in table:
            table[flag] = table[flag].astype("boolean" if table[flag].isna().any() else bool)
    table.attrs["source"] = str(path)
    table.attrs["first_row"] = int(table.index[0])
    return table.reset_index(drop=True)


def complete_scenarios(
    table: pd.DataFrame, required: Collection[str], region: str | None = None, *, validate: bool = True
) -> pd.DataFrame:
    """Return the rows of `table` with the `required` predictors checked and finite, deriving missing ones.

    In a subduction `region`, missing source parameters take that setting's defaults and not the crust's.
    As in a table of records, `derived` names what was derived in each row. `validate=False` skips the
    consistency checks, for a figure whose axis runs through impossible scenarios.
    """
    history = History(table.attrs.get("source", "The scenarios"))
    source, setting = history.source, parse_setting(region)
    if not len(table):
        raise InputError(
            "{source}: there are no scenarios. Give at least one row.", code="no_scenarios", source=source
        )
    # Error messages give the row numbers of the file.
    has_row_numbers = table.index.is_unique and table.index.dtype.kind == "i"
    numbered = table.set_axis(
        (table.index if has_row_numbers else pd.RangeIndex(len(table))) + table.attrs.get("first_row", 0)
    )
    numbered.attrs = {}
    extras = [name for name in EXTRAS if name in required]
    stated = _translate_scenarios(Cells(numbered, source), History(source), extras)
    check_distance_units(stated[stated.columns.intersection(RUPTURE_DISTANCES)], source)
    # Records were checked when they were read, and keep whatever other columns their source had.
    if "derived" not in stated and validate:
        check_extra_predictors(stated, extras, source)
        reject_misspelt_columns(stated, _SCENARIO_COLUMNS.union(extras, ["side"]), extras, source)
        check_distance_consistency(stated, source)
    if "derived" in stated and setting != "crust":
        stated = rederive_for_setting(stated, setting, History(source))
    complete = _fill_default_source(normalize_rake(stated, history), region, history)
    complete = derive_scenario_predictors(complete, history, setting, parse_fault_sides(stated, source))
    if "region" in extras:
        complete = fill_default_region(complete, history)
    check_extra_predictors(complete, extras, source)
    for name in sorted(required, key=lambda name: (name != "mag", name)):
        if name not in complete or complete[name].isna().any():
            _reject_missing_predictor(name, stated, complete, source)
    return history.attach(
        complete.assign(derived=history.build_derived_column(complete)).set_axis(table.index)
    )


def _translate_scenarios(cells: Cells, history: History, extras: Collection[str] = ()) -> pd.DataFrame:
    """Translate and range-check the scenario columns of `cells`, and the extra predictors `extras`."""
    layout = find_layout(cells.headers, ColumnMap(), cells.source, only=_SCENARIO_COLUMNS.union(extras))
    table = translate_columns(cells, Layout(None, layout.matches), ColumnMap(), history)
    check_predictors(normalize_rake(table, history), cells.source)
    side_headers = {name: "side" for name in table.columns if str(name).lower() == "side"}
    return table.rename(columns=side_headers) if side_headers and "side" not in table else table


def _fill_default_source(table: pd.DataFrame, region: str | None, history: History) -> pd.DataFrame:
    """Fill `rake` and `hypo_depth` with the defaults of a subduction `region`, where nothing implies them."""
    setting = parse_setting(region)
    if setting == "crust":
        return table
    defaults = {name: DEFAULT_SOURCES[setting][name] for name in ("rake", "hypo_depth")}
    stated = table.reindex(columns=[*defaults, "ztor", "rhypo", "repi"]).astype(float)
    is_depth_implied = stated["ztor"].notna() | (stated["rhypo"] > stated["repi"])
    for name, value in defaults.items():
        is_missing = stated[name].isna() & ~(is_depth_implied & (name == "hypo_depth"))
        method = Message(
            "taken as {value:g}, as usual for {region}", code="region_default", value=value, region=region
        )
        history.mark_derived(name, is_missing.to_numpy(), method)
        table = table.assign(**{name: stated[name].mask(is_missing, value)})
    return table


def _reject_missing_predictor(
    name: str, stated: pd.DataFrame, complete: pd.DataFrame, source: str
) -> NoReturn:
    """Raise an `InputError` for what the user must supply: the predictor `name`, or what it is derived from.

    `stated` and `complete` are the scenarios before and after derivation.
    """
    if name in ("z1pt0", "z2pt5"):
        name = "vs30"
    elif name in PREDICTORS and name != "vs30" and ("mag" not in stated or stated["mag"].isna().any()):
        name = "mag"
    label = name
    if name in RUPTURE_DISTANCES:
        if column := next((distance for distance in DISTANCES if distance in stated), None):
            is_blank = (complete["rrup"] if "rrup" in complete else stated[column]).isna().to_numpy()
            reject_rows(
                stated,
                is_blank,
                source,
                column,
                "it is blank. Give every scenario a distance.",
                code="blank_value",
            )
        name, label = "distance", f"a distance ({', '.join(DISTANCES)})"
    elif name in stated:
        is_blank = stated[name].isna().to_numpy()
        reject_rows(
            stated, is_blank, source, name, "it is blank. Give every scenario a value.", code="blank_value"
        )
    raise InputError(
        "{source}: there is no column for {label}, which the model needs and which cannot be derived. "
        "Add it. The columns are {headers}.",
        code="missing_column",
        source=source,
        column=name,
        label=label,
        headers=join_names(list(map(str, stated.columns)), 15, 40),
    )
