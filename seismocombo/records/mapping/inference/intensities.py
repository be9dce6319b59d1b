"""Find the intensity columns that no map names, all in one horizontal component."""

import numpy as np

from seismocombo.core.columns import ROTD50, VERTICAL, VERTICAL_COMPONENTS, VERTICAL_RATIO
from seismocombo.core.imts import SA, get_imt_type, get_period
from seismocombo.records.mapping.column_map import parse_intensity_column
from seismocombo.records.mapping.headers import ColumnMatch
from seismocombo.records.mapping.inference.sample import TableSample
from seismocombo.records.mapping.intensity_headers import IntensityHeader, parse_intensity_headers
from seismocombo.records.mapping.units import strip_period

# "" is a header that states no component, and "h1" a pair of horizontals.
_PREFERRED_COMPONENTS = (ROTD50, "GMRotI50", "geometric_mean", "h1", "RotD100", "larger")
_MAX_PERIOD = 20.0  # s: "T90" is a duration
_MAX_AMPLIFICATION = 6.0  # the median of SA / PGA at the peak of the spectrum is 2 to 3
_MIN_SHORT_PERIOD_AMPLIFICATION = 0.25  # the same up to 0.3 s


def find_intensity_matches(sample: TableSample, requested: str | None) -> dict[str, ColumnMatch]:
    """Return the unread intensity columns to read, by standard column, preferring `requested`."""
    parsed = parse_intensity_headers(sample.headers)
    read = {
        imt_and_variant[0]: parsed[matches[0].index].component
        for name, matches in sample.layout.matches.items()
        if (imt_and_variant := parse_intensity_column(name)) and not imt_and_variant[1]
    }
    offered: dict[str, dict[str, ColumnMatch]] = {}
    for index, header in _list_readable_headers(sample, parsed).items():
        offered.setdefault(header.component, {}).setdefault(
            header.imt, sample.create_match(index, header.imt)
        )
    pairs = offered.get("h1", {}).keys() & offered.get("h2", {}).keys()
    for axis in ("h1", "h2"):
        offered[axis] = {imt: match for imt, match in offered.get(axis, {}).items() if imt in pairs}
    verticals = offered.pop(VERTICAL, {}) if requested in VERTICAL_COMPONENTS else {}
    # The optional measures decide the component only of a table that has no others.
    all_imts = {*read, *(imt for matches in offered.values() for imt in matches)}
    deciding = {imt for imt in all_imts if not get_imt_type(imt).is_optional} or all_imts
    plain = deciding & {*offered.get("", ()), *(imt for imt, component in read.items() if not component)}
    # A plain header beside "PGA_RotD100" is of another component. Beside "PGA_RotD50" it is the less certain.
    choices = [
        component
        for component in filter(None, (requested, *_PREFERRED_COMPONENTS))
        if deciding.intersection(offered.get(component, ()))
        and (component in (requested, ROTD50) or plain.isdisjoint(offered[component]))
    ]
    main = next(filter(None, read.values()), None) or next(iter(choices), "")
    if main == "h1" and plain:
        main = ""
    matches = {imt: match for imt, match in offered.get("", {}).items() if imt not in read}
    if main != "h1":
        matches |= {imt: match for imt, match in offered.get(main, {}).items() if main and not read.get(imt)}
    # The gaps of the main columns are filled from the horizontals, which suits only an average.
    variants = ("h1", "h2", "RotD100") if main not in ("RotD100", "larger") else ()
    matches |= {
        f"{imt}_{variant}": match for variant in variants for imt, match in offered.get(variant, {}).items()
    }
    matches |= {f"{imt}_{VERTICAL}": match for imt, match in verticals.items()}
    return (
        matches
        if (requested == VERTICAL_RATIO and not verticals) or _is_spectrum(sample, matches)
        else {name: match for name, match in matches.items() if not name.startswith(SA.name)}
    )


def _list_readable_headers(sample: TableSample, parsed: list[IntensityHeader]) -> dict[int, IntensityHeader]:
    """Return the unread headers that fully describe a 5% damped intensity of a type that no map settles."""
    settled_names = [*sample.user_map.columns, *(sample.layout.matches if sample.layout.format else ())]
    settled_types = {
        strip_period(imt_and_variant[0])
        for name in settled_names
        if (imt_and_variant := parse_intensity_column(name))
    }
    explicit_families = {header.family for header in parsed if header.is_period_explicit}
    return {
        index: header
        for index in sample.list_unread_indices()
        if (header := parsed[index]).is_complete
        and strip_period(header.imt) not in settled_types
        and header.damping in (None, 5)
        and header.family in explicit_families
        and (get_period(header.imt) or 0) <= _MAX_PERIOD
        and sample.is_numeric(index)
    }


def _is_spectrum(sample: TableSample, matches: dict[str, ColumnMatch]) -> bool:
    """Return whether the SA among `matches` has the shape of a spectrum by period, and the unit of PGA."""
    pga_match = matches.get("PGA") or matches.get("PGA_h1")
    pga = sample.convert_values(pga_match) if pga_match else sample.get_values("PGA", "PGA_h1")
    has_pga = bool(np.any(np.abs(pga) > 0))
    levels: dict[float, float] = {}
    for name, match in matches.items():
        imt, _ = parse_intensity_column(name) or ("", "")
        values = np.abs(sample.convert_values(match) / (np.where(pga == 0, np.nan, pga) if has_pga else 1))
        if (period := get_period(imt)) and not np.isnan(values).all():
            levels.setdefault(period, float(np.nanmedian(values)))
    if not levels:
        return True
    peak_period = max(levels, key=levels.__getitem__)
    if peak_period >= 3 and min(levels) <= 1:  # The numbers in the headers are frequencies.
        return False
    min_peak = _MIN_SHORT_PERIOD_AMPLIFICATION if min(levels) <= 0.3 else 0
    return not has_pga or min_peak <= levels[peak_period] <= _MAX_AMPLIFICATION
