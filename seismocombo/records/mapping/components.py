"""Select one component for the intensities of each row."""

from collections.abc import Callable, Collection

import numpy as np
import pandas as pd

from seismocombo.core.arrays import Bools, Floats
from seismocombo.core.columns import (
    ALL_COMPONENTS,
    DENOMINATOR_COLUMN,
    ROTD50,
    ROTD100_RATIO_COLUMN,
    VERTICAL,
    VERTICAL_COMPONENTS,
    VERTICAL_RATIO,
)
from seismocombo.core.errors import InputError
from seismocombo.core.history import History, create_event
from seismocombo.core.imts import get_imt_type, select_imts
from seismocombo.core.io.cells import build_text_column, normalize_code
from seismocombo.core.messages import Message
from seismocombo.records.mapping.column_map import VARIANTS, parse_intensity_column

COMPONENT_CODES = (
    {name: name for name in ALL_COMPONENTS}
    | dict.fromkeys(
        ("geomean", "geom", "gmean", "gm", "geometric", "GMRotD50", "average horizontal"), "geometric_mean"
    )
    | dict.fromkeys(("greater of two horizontal", "larger horizontal", "lhc"), "larger")
    | dict.fromkeys((VERTICAL, "vert", "ver", "v", "z", "ud", "up"), VERTICAL)
)
_HORIZONTAL_COMBINATIONS: dict[str, Callable[[Floats, Floats], Floats]] = {
    "geometric_mean": lambda h1, h2: np.sqrt(h1 * h2),
    "larger": np.maximum,
}


def normalize_component(name: str) -> str:
    """Return the standard spelling of the component `name`."""
    components_by_code = {normalize_code(code): component for code, component in COMPONENT_CODES.items()}
    component = components_by_code.get(normalize_code(name))
    if component not in ALL_COMPONENTS:
        raise InputError(
            "{component!r} is not a component. Choose from {choices}.",
            code="unknown_component",
            component=name,
            choices=", ".join(ALL_COMPONENTS),
        )
    return component


def select_component(
    table: pd.DataFrame, declared: str | None, requested: str | None, history: History
) -> pd.DataFrame:
    """Reduce the variants of each imt in `table` to one column, and set each row's `component`.

    `declared` is the component of the main columns. Without a `requested` component those are used, and
    their gaps are filled with the geometric mean of the two horizontals. V/H is the vertical variant, if
    `table` has one, over that default horizontal. That horizontal, or the ratio of RotD100 to the main
    columns, is kept in further columns for the fit.
    """
    variants: dict[str, dict[str, Floats]] = {variant: {} for variant in ("", *VARIANTS)}
    intensity_columns = {
        name: parsed for name in table.columns if (parsed := parse_intensity_column(str(name)))
    }
    for name, (imt, variant) in intensity_columns.items():
        variants[variant][imt] = table[name].to_numpy()
    horizontals = {
        imt: (abs(h1), abs(variants["h2"][imt]))
        for imt, h1 in variants["h1"].items()
        if imt in variants["h2"]
    }
    default = normalize_component(declared or requested or ROTD50)
    component = (
        table["component"].fillna(default)
        if "component" in table
        else build_text_column([default], 0, table.index)
    )
    # The peak along one axis often keeps its sign.
    variants[VERTICAL] = {imt: abs(values) for imt, values in variants[VERTICAL].items()}
    kept_columns: dict[str, Floats] = {}
    if variants[VERTICAL] and requested == VERTICAL:
        values, component = variants[VERTICAL], requested
    elif variants[VERTICAL]:
        values, component = _compute_ratios(variants, horizontals, component, history), VERTICAL_RATIO
        kept_columns = {
            DENOMINATOR_COLUMN.format(imt): variants[VERTICAL][imt] / ratios for imt, ratios in values.items()
        }
    elif requested in _HORIZONTAL_COMBINATIONS and _can_replace(horizontals, variants[""]):
        values = {imt: _HORIZONTAL_COMBINATIONS[requested](*pair) for imt, pair in horizontals.items()}
        component = requested
    elif requested == "RotD100" and _can_replace(variants["RotD100"], variants[""]):
        values, component = variants["RotD100"], requested
    elif requested:
        values = variants[""]
        history.add(
            "assumed",
            len(table) * (requested in VERTICAL_COMPONENTS and not declared and "component" not in table),
            "rows are taken as {component}, as requested: the table does not state its component",
            code="component_assumed",
            component=requested,
        )
        if not component.eq(requested).all():
            raise InputError(
                "{source} holds {actual}, not {requested}. Leave the component out.",
                code="component_unavailable",
                source=history.source,
                actual=component.iloc[0],
                requested=requested,
            )
    else:
        values, is_mean_only = _fill_geometric_means(variants[""], horizontals, len(table), history)
        component = component.mask(is_mean_only, "geometric_mean") if is_mean_only.any() else component
    columns = {imt: _mask_nonpositive(values[imt], imt, history) for imt in select_imts(values)}
    if requested in (None, ROTD50):
        kept_columns |= _compute_rotd100_ratios(variants["RotD100"], variants[""])
    columns |= kept_columns
    other_columns = table.drop(columns=[*intensity_columns, *kept_columns], errors="ignore").assign(
        component=component
    )
    # pandas warns of a table with over 100 blocks. Fewer need no copy into one block.
    intensities = pd.DataFrame(columns, table.index, copy=len(columns) > 40)
    return pd.concat([other_columns, intensities], axis="columns")


def _compute_rotd100_ratios(rotd100: dict[str, Floats], main: dict[str, Floats]) -> dict[str, Floats]:
    """Divide `rotd100` by the `main` columns, for the measures that have both."""
    return {
        ROTD100_RATIO_COLUMN.format(imt): rotd100[imt] / np.where(main[imt] > 0, main[imt], np.nan)
        for imt in select_imts(rotd100.keys() & main.keys())
    }


def _can_replace(imts: Collection[str], main_imts: Collection[str]) -> bool:
    """Return whether a variant's `imts` can replace `main_imts`. Optional measures never replace spectra."""
    has_spectra = [not all(get_imt_type(imt).is_optional for imt in names) for names in (imts, main_imts)]
    return bool(imts) and has_spectra[0] >= has_spectra[1]


def _compute_ratios(
    variants: dict[str, dict[str, Floats]],
    horizontals: dict[str, tuple[Floats, Floats]],
    component: pd.Series,
    history: History,
) -> dict[str, Floats]:
    """Divide the verticals of `variants` by its main columns in `component`, or the mean of `horizontals`."""
    denominators, _ = _fill_geometric_means(variants[""], horizontals, len(component), history)
    imts = [imt for imt in variants[VERTICAL] if imt in denominators and not get_imt_type(imt).is_optional]
    if not imts or component.isin(["RotD100", "larger"]).any():
        raise InputError(
            "{source}: V/H needs PGA, PGV or SA both as a vertical and as RotD50 or a geometric mean. Name "
            "them with --column, as PGA=HEADER and PGA_vertical=HEADER.",
            code="missing_ratio_columns",
            source=history.source,
        )
    history.add(
        "component", len(component), "rows are divided as vertical over horizontal", code="vertical_ratio"
    )
    return {
        imt: _mask_nonpositive(variants[VERTICAL][imt], imt, history)
        / _mask_nonpositive(denominators[imt], imt, history)
        for imt in imts
    }


def _fill_geometric_means(
    main: dict[str, Floats], horizontals: dict[str, tuple[Floats, Floats]], row_count: int, history: History
) -> tuple[dict[str, Floats], Bools]:
    """Fill the gaps of the `main` columns from `horizontals`. Also return the rows with no main value."""
    has_main, is_filled = np.zeros(row_count, bool), np.zeros(row_count, bool)
    if not horizontals:
        return main, is_filled
    for values in main.values():
        has_main |= ~np.isnan(values)
    merged = dict(main)
    mixed_rows_by_type: dict[str, Bools] = {}
    for imt, (h1, h2) in horizontals.items():
        mean, stated = np.sqrt(h1 * h2), main.get(imt, np.full(row_count, np.nan))
        uses_mean = np.isnan(stated) & ~np.isnan(mean)
        merged[imt] = np.where(uses_mean, mean, stated)
        is_filled |= uses_mean
        type_name = get_imt_type(imt).name
        mixed_rows_by_type[type_name] = mixed_rows_by_type.get(type_name, False) | (uses_mean & has_main)
    for type_name, mask in mixed_rows_by_type.items():
        history.mark_derived(
            type_name, mask, Message("as the geometric mean of the horizontals", code="from_horizontals")
        )
    is_mean_only = is_filled & ~has_main
    history.add_rows(
        "component",
        is_mean_only,
        "rows take the geometric mean of the two horizontals",
        code="geometric_mean_used",
    )
    return merged, is_mean_only


def _mask_nonpositive(values: Floats, imt: str, history: History) -> Floats:
    """Set `values` of `imt` that are not positive to NaN. Many distinct negative values are an error."""
    negative_count, value_count = np.count_nonzero(values < 0), np.count_nonzero(~np.isnan(values))
    if negative_count > max(2, 0.1 * value_count) and np.ptp(values[values < 0]) > 0:
        error = InputError(
            "{source}: {imt} is negative in {negative_count} of {value_count} rows. If these are signed "
            "peaks or logarithms, state that in the unit, as in "
            "--units '{name}=signed {unit}' or '{name}=ln {unit}'.",
            code="negative_intensities",
            source=history.source,
            imt=imt,
            negative_count=negative_count,
            value_count=value_count,
            name=get_imt_type(imt).name,
            unit=get_imt_type(imt).unit,
        )
        if not get_imt_type(imt).is_optional:
            raise error
        history.events.append(create_event("masked", int(value_count), error))
        return np.full(len(values), np.nan)
    is_nonpositive = values <= 0
    history.add_rows(
        "masked",
        is_nonpositive,
        "values of {imt} are zero or negative",
        code="nonpositive_intensity",
        imt=imt,
    )
    return np.where(is_nonpositive, np.nan, values) if is_nonpositive.any() else values
