"""Weigh the claim of a column to the role that its header suggests, against its values."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from seismocombo.core.columns import DISTANCES
from seismocombo.core.io.cells import normalize_code
from seismocombo.records.mapping.inference.sample import (
    MIN_AGREEMENT,
    TableSample,
    count_distinct,
    measure_constancy,
    measure_correlation,
)
from seismocombo.records.mapping.inference.vocabulary import HeaderMatch, load_roles, match_roles
from seismocombo.records.mapping.magnitudes import MOMENT_MAGNITUDE, parse_magnitude_type
from seismocombo.records.mapping.translation import CATEGORICAL_COLUMNS

ID_ROLES = ("event_id", "station_id")
# Labels that occur only in a column of this role. "Active", "normal" and "Z" occur in others too.
DISTINCTIVE_LABELS = {
    "tectonic_region": re.compile(
        r"(?i)crust|cortical|slab|interfa[czs]|inter.?pla[ct]|intra.?pla[ct]|subduc|megathrust|benioff"
    ),
    "mechanism": re.compile(r"(?i)strike.?slip|reverse|thrust|\b(SS|TF|NF|RV)\b"),
    "component": re.compile(r"(?i)rot[di].?\d|geo.?mean|geometric|\bgeom\b|\bvertical\b"),
    "mag_type": re.compile(r"(?i)\b(mw[a-z]?|ml|mb)\b"),
}
_VERTICAL_LABEL = re.compile(r"(?i)ver(t\w*)?|u-?d\d?|up|([bhe][hnlg])?z|v")
_SITE_CLASS_LABEL = re.compile(r"(?i)[a-f]\*?|(soft |stiff |hard )?(rock|soil)")
_MAX_LABEL_COUNT = 30
_MAX_LABEL_LENGTH = 30
# Nearly every label must be known, since a row with an unknown one is dropped.
_MIN_KNOWN_FRACTION = 0.98
_MIN_UNIQUE_FRACTION = 0.8


@dataclass(frozen=True)
class Claim:
    """The column at `index` holds a role, certainly or only plausibly. A lower `rank` is preferred."""

    index: int
    is_certain: bool
    rank: int = 0


def find_header_claims(sample: TableSample, role: str) -> list[Claim]:
    """Return the claims to `role` of the unread columns whose headers suggest it, the best first."""
    claims = []
    for index in sample.list_unread_indices():
        match = match_roles(sample.headers[index]).get(role)
        # A vague pattern beside unknown words is no evidence.
        if match is None or (match.kind == "plausible" and not match.is_complete):
            continue
        if (is_certain := _weigh_claim(sample, index, role, match)) is not None:
            # Among equally certain columns, a fuller one is preferred to a more explicit header.
            blank_percentage = int(100 * sample.get_text(index).isna().mean())
            claims.append(Claim(index, is_certain and match.is_complete, match.rank + 10 * blank_percentage))
    return sorted(claims, key=lambda claim: (not claim.is_certain, claim.rank))


def _weigh_claim(sample: TableSample, index: int, role: str, match: HeaderMatch) -> bool | None:
    """Return True if the values at `index` confirm `role`, False if it is only plausible, and else None."""
    if sample.get_text(index).isna().all():
        return None
    if role in ID_ROLES:
        return _weigh_identifier(sample, index, role, match)
    if role in DISTINCTIVE_LABELS:
        return weigh_labels(sample, index, role, match)
    if role == "event_time":
        times = sample.get_cells(index).parse_times(0)
        is_date = times.dtype.kind == "M" and sample.get_text(index).str.len().min() >= len("20190704")
        return True if is_date and sample.is_event_level(sample.get_labels(index)) is not False else None
    return _weigh_numbers(sample, index, role, match)


def _weigh_numbers(sample: TableSample, index: int, role: str, match: HeaderMatch) -> bool | None:
    """Weigh the numeric column at `index` by the range and the level of `role`."""
    specification = load_roles()[role]
    is_explicit = match.kind == "certain" and match.is_complete
    if not sample.is_numeric(index):
        # Cells such as "10 km" hold the role, although they cannot be read.
        has_digits = sample.get_text(index).dropna().str.match(r"\W*\d").mean() > 0.5
        return False if has_digits and match.is_complete and match.kind != "plausible" else None
    values = sample.convert_values(sample.create_match(index, role))
    low, high = specification.range or (-np.inf, np.inf)
    known = values[~np.isnan(values) & (values != 0)]
    is_in_range = not known.size or bool(np.mean((known >= low) & (known <= high)) >= MIN_AGREEMENT)
    is_event_level = sample.is_event_level(values) if specification.level else None
    is_wrong_level = is_event_level is (specification.level != "event")
    if is_explicit:
        # Sensors may all be at one depth, and the stations of a small table at one distance.
        is_wrong_level &= specification.level == "event" or count_distinct(values) > 2
        return is_in_range and not (is_wrong_level and role != "sensor_depth")
    if is_wrong_level:
        return None
    if match.kind == "by_level" and match.is_complete:
        return is_in_range and (is_event_level is not None or not _has_other_role(sample, index, role))
    if role == "sensor_depth" and is_event_level is None:
        return None
    if role in DISTANCES and measure_correlation(values, sample.get_values(*DISTANCES)) < MIN_AGREEMENT:
        return None
    if role == "highpass" and count_distinct(values) > 2 and sample.is_event_level(values):
        return None  # the source's corner frequency
    return False if is_in_range else None


def _has_other_role(sample: TableSample, index: int, role: str) -> bool:
    """Return whether the header at `index` fits an unmatched role as well as it fits `role`."""
    return any(
        other != role and other not in sample.layout.matches and match.kind == "by_level"
        for other, match in match_roles(sample.headers[index]).items()
    )


def is_identifier(sample: TableSample, index: int) -> bool:
    """Return whether the column at `index` holds text or whole numbers."""
    values = sample.get_numbers(index)
    return bool(np.all(values[~np.isnan(values)] % 1 == 0)) and sample.get_raw(index).dtype.kind != "b"


def is_unique_within_events(sample: TableSample, index: int) -> bool:
    """Return whether the labels at `index` rarely repeat within an earthquake, as is true of stations."""
    pairs = sample.get_events() * sample.row_count + sample.get_labels(index)
    return count_distinct(pairs) >= _MIN_UNIQUE_FRACTION * int(np.count_nonzero(~np.isnan(pairs)))


def _weigh_identifier(sample: TableSample, index: int, role: str, match: HeaderMatch) -> bool | None:
    """Weigh the column at `index` as an id: an earthquake has one magnitude, and a station one Vs30."""
    is_explicit = match.kind == "certain" and match.is_complete
    if is_explicit and role == "station_id":
        return True
    if not (is_explicit or is_identifier(sample, index)):
        return None
    invariant = sample.get_values("mag" if role == "event_id" else "vs30")
    is_contradicted = measure_constancy(invariant, sample.get_labels(index))[0] < MIN_AGREEMENT
    if is_explicit:
        return not is_contradicted
    if role == "station_id":
        is_class = sample.get_text(index).dropna().str.fullmatch(_SITE_CLASS_LABEL.pattern).all()
        is_contradicted |= is_class or not is_unique_within_events(sample, index)
    return None if is_contradicted else True


def _is_known_label(label: str, role: str, codes: Mapping[str, Any]) -> bool:
    if role == "mag_type":
        return parse_magnitude_type(label) is not None
    return "*" in codes or normalize_code(label) in codes


def weigh_labels(sample: TableSample, index: int, role: str, match: HeaderMatch | None = None) -> bool | None:
    """Weigh the labels at `index` as the categorical `role`, with or without a `match` of the header."""
    fractions = sample.get_text(index).value_counts(normalize=True)
    if not 0 < len(fractions) <= _MAX_LABEL_COUNT:
        return None
    if role == "tectonic_region" and sample.is_event_level(sample.get_labels(index)) is False and not match:
        return None
    maps = (sample.layout.format, sample.user_map)
    codes = dict(CATEGORICAL_COLUMNS[role][0] if role in CATEGORICAL_COLUMNS else {})
    codes |= {code: "" for column_map in maps if column_map for code in column_map.codes.get(role, {})}
    codes = dict.fromkeys(map(normalize_code, codes), "")
    labels = list(map(str, fractions.index))
    known = fractions[[_is_known_label(label, role, codes) for label in labels]].sum()
    distinctive = fractions[[bool(DISTINCTIVE_LABELS[role].search(label)) for label in labels]].sum()
    is_explicit = match is not None and match.kind == "certain" and match.is_complete
    if role == "mag_type":  # Catalogues have many rare types, which are kept as given.
        if is_explicit or known < MIN_AGREEMENT:
            return True if is_explicit and known >= 0.5 else None
        # Under another header, the types may describe another column of magnitudes.
        return False if set(map(parse_magnitude_type, labels)) != {MOMENT_MAGNITUDE} else None
    if role == "component" and not distinctive:
        return False if match and any(map(_VERTICAL_LABEL.fullmatch, labels)) else None
    if known >= _MIN_KNOWN_FRACTION and (distinctive or is_explicit):
        return True
    if not is_identifier(sample, index):
        return None
    has_codes = match is not None and len(labels) > 1 and max(map(len, labels)) <= len("-999")
    is_note = sample.get_text(index).isna().mean() > 0.5 or min(map(len, labels)) > _MAX_LABEL_LENGTH
    return False if is_explicit or has_codes or (distinctive > 0.3 and not is_note) else None
