"""Give each role its column: use what is certain, and collect what the user must settle."""

from dataclasses import dataclass, field

import numpy as np

from seismocombo.core.columns import COORDINATES, DISTANCES
from seismocombo.core.imts import SA
from seismocombo.records.mapping.column_map import parse_intensity_column
from seismocombo.records.mapping.headers import normalize_header
from seismocombo.records.mapping.inference.claims import ID_ROLES, Claim, find_header_claims
from seismocombo.records.mapping.inference.coordinates import compute_repi, find_coordinate_claims
from seismocombo.records.mapping.inference.intensities import find_intensity_matches
from seismocombo.records.mapping.inference.sample import (
    MIN_AGREEMENT,
    TableSample,
    count_distinct,
    measure_agreement,
    measure_constancy,
)
from seismocombo.records.mapping.inference.value_claims import find_value_claims
from seismocombo.records.mapping.inference.vocabulary import load_roles, match_roles, parse_concepts

_LONG_PERIOD_LIMITS = ("longest_period", "lowest_frequency", "highpass", "highpass_period")
# Roles that a table may give once for each horizontal. The second column takes the suffix "_h2".
_PAIRED_ROLES = ("longest_period", "lowest_frequency", "highpass", "lowpass")
# With a column for one role of a group, the others are not needed.
_ALTERNATIVE_ROLES = (_LONG_PERIOD_LIMITS, ("mag", "mag_proxy"))
# Standard headers that other tables use for the epicentre, or for a sensor or a soil.
_BARE_ALIASES = ("lat", "lon", "depth")
_DATE_PARTS = ("year", "month", "day")
_AGENCY_MAGNITUDE_TOLERANCE = 0.3
_MIN_DUPLICATE_AGREEMENT = 0.95
_MAX_VAULT_DEPTH = 5.0  # m


@dataclass(frozen=True)
class Ambiguity:
    """The `headers` that may hold a role. If `is_conflict`, each certainly does, and they disagree.

    `is_marker` is set for a column that marks boreholes, but cannot be read as their depth.
    """

    headers: tuple[str, ...]
    is_conflict: bool = False
    is_marker: bool = False


@dataclass
class Inference:
    """What inference added to a layout.

    Attributes:
        evidence: "header" or "values", for each standard column that was inferred.
        ambiguities: The roles that the user must settle.
        outranked: The header of a magnitude that disagrees with the Mw beside it, and the fraction of rows.
    """

    evidence: dict[str, str] = field(default_factory=dict)
    ambiguities: dict[str, Ambiguity] = field(default_factory=dict)
    outranked: tuple[str, float] | None = None


def infer_roles(sample: TableSample, component: str | None) -> Inference:
    """Add the certain roles to the layout of `sample`. `component` is the one that the user requests."""
    resolver = _Resolver(sample)
    resolver.resolve_intensities(component)
    resolver.resolve_roles()
    return resolver.inference


class _Resolver:
    """Extends the layout of `sample`, and records the evidence in `inference`."""

    def __init__(self, sample: TableSample) -> None:
        self.sample, self.matches, self.inference = sample, sample.layout.matches, Inference()
        self.format_columns = sample.layout.format.columns if sample.layout.format else {}
        # A format's empty list means that it has no such column.
        self.roles = [
            role
            for role in load_roles()
            if role not in sample.user_map.columns
            and self.format_columns.get(role) != []
            and not self._is_settled_by_format(role)
        ]

    def _is_settled_by_format(self, role: str) -> bool:
        """Return whether `role` has a column in a format. A bare alias in place of its own header is not."""
        if not self.format_columns or role not in self.matches:
            return False
        key = normalize_header(self.sample.headers[self.matches[role][0].index])
        return key not in _BARE_ALIASES or key in map(normalize_header, self.format_columns.get(role, [key]))

    def resolve_intensities(self, component: str | None) -> None:
        for name, match in find_intensity_matches(self.sample, component).items():
            self.matches[name], self.inference.evidence[name] = [match], "header"

    def resolve_roles(self) -> None:
        """Resolve every role, in an order in which each step gives evidence to the later ones."""
        self._prefer_moment_magnitude()
        self._accept_headers(["mag", "event_id"])
        self._accept_values(["event_id"])
        self._accept_headers(["station_id"])
        self._release_misread_headers()
        others = [role for role in self.roles if role not in ("mag", *ID_ROLES)]
        self._accept_headers(others, explicit_only=True)
        self._accept_headers(others)
        coordinate_claims = self._accept_coordinates()
        self._accept_values([role for role in self.roles if role != "event_id"])
        if not self.matches.keys() >= set(_DATE_PARTS):
            for role in self.inference.evidence.keys() & _DATE_PARTS:
                del self.matches[role], self.inference.evidence[role]
        for role in self.roles:
            if role in self.matches:
                self._compare_duplicates(role)
        for role in filter(self._is_needed, self.roles):
            claims = [*find_header_claims(self.sample, role), *self._find_value_claims(role)]
            self._record_plausible(role, [coordinate_claims[role]] if role in coordinate_claims else claims)

    def _accept(self, role: str, index: int, evidence: str) -> None:
        for other in [name for name, matches in self.matches.items() if matches[0].index == index]:
            del self.matches[other]
        self.matches[role] = [self.sample.create_match(index, role.removesuffix("_h2"))]
        self.inference.evidence[role] = evidence

    def _is_open(self, role: str) -> bool:
        """Return whether `role` has no column, and one would change the records."""
        if role not in self.roles or role in self.matches:
            return False
        if role == "mag_proxy":
            return "mag" in self.matches and bool(np.isnan(self.sample.get_values("mag")).any())
        if role == "mag_type":  # Beside a column of Mw, it is the type that was converted from.
            return "mag" in self.matches and not self._is_moment(self.matches["mag"][0].index)
        if role == "mechanism":
            return bool(np.isnan(self.sample.get_values("rake")).any())
        if self.format_columns and load_roles()[role].optional and role not in self.format_columns:
            return False
        return role not in _DATE_PARTS or "event_time" not in self.matches

    def _accept_headers(self, roles: list[str], *, explicit_only: bool = False) -> None:
        for role in roles:
            for claim in find_header_claims(self.sample, role) if self._is_open(role) else ():
                kind = match_roles(self.sample.headers[claim.index])[role].kind
                if claim.is_certain and (kind == "certain" or not explicit_only):
                    self._accept(role, claim.index, "header")
                    break

    def _find_value_claims(self, role: str) -> list[Claim]:
        """Return the claims by values. In a format, only for the roles that it normally has."""
        is_searched = not self.format_columns or role in self.format_columns or role == "tectonic_region"
        return find_value_claims(self.sample, role) if is_searched else []

    def _accept_values(self, roles: list[str]) -> None:
        for role in roles:
            claims = self._find_value_claims(role) if self._is_open(role) else []
            if claims and claims[0].is_certain:
                self._accept(role, claims[0].index, "values")

    def _accept_coordinates(self) -> dict[str, Claim]:
        """Accept the coordinates that reproduce the distances, and return the claims to them."""
        missing = [role for role in COORDINATES if role not in self.matches]
        claims = find_coordinate_claims(self.sample) if missing and all(map(self._is_open, missing)) else {}
        for role in missing:
            if role in claims and claims[role].is_certain:
                self._accept(role, claims[role].index, "values")
        return claims

    def _is_moment(self, index: int) -> bool:
        return "moment" in parse_concepts(self.sample.headers[index])[0]

    def _prefer_moment_magnitude(self) -> None:
        """Put a column of Mw before a magnitude of unstated type, which then only fills its gaps."""
        if "mag" not in self.roles:
            return
        self._accept_headers(["mag"])
        claims = find_header_claims(self.sample, "mag")
        indices = [match.index for match in self.matches.get("mag", ())]
        indices += [claim.index for claim in claims if claim.is_certain]
        moment = next(filter(self._is_moment, indices), None)
        generic = next((index for index in indices if not self._is_moment(index)), None)
        if moment is None or generic is None or "mag_proxy" in self.matches:
            return
        generic_values, moment_values = map(self.sample.get_numbers, (generic, moment))
        agreement = measure_agreement(generic_values, moment_values, load_roles()["mag"].tolerance)
        self._accept("mag", moment, "header")
        if agreement == 1:
            self.matches["mag"].append(self.sample.create_match(generic, "mag"))
            return
        self._accept("mag_proxy", generic, "header")
        if agreement < 1:
            self.inference.outranked = (self.sample.headers[generic], 1 - agreement)

    def _release_misread_headers(self) -> None:
        """Unmatch a bare `lat`, `lon` or `depth` that has a more explicit rival, or another role's level."""
        for role, other in (("lat", "hypo_lat"), ("lon", "hypo_lon"), ("hypo_depth", "sensor_depth")):
            if role not in self.roles or role not in self.matches or other in self.matches:
                continue
            header = self.sample.headers[self.matches[role][0].index]
            values = self.sample.get_values(role)
            if header == "hypo_depth" or parse_concepts(header)[0] - {"latitude", "longitude", "depth"}:
                continue
            is_event_level = self.sample.is_event_level(values)
            has_rival = any(claim.is_certain for claim in find_header_claims(self.sample, role))
            if role == "hypo_depth":
                constancy, _ = measure_constancy(values, self.sample.get_groups("station_id"))
                is_misread = has_rival or (is_event_level is False and not constancy < MIN_AGREEMENT)
            else:
                is_varied = count_distinct(values) > 2 or self.sample.is_side_table()
                is_misread = is_event_level is not False and (
                    has_rival or (bool(is_event_level) and is_varied)
                )
            if is_misread:
                del self.matches[role]

    def _compare_duplicates(self, role: str) -> None:
        """Compare the column of `role` with its other claimants. One that agrees fills its gaps."""
        specification, index = load_roles()[role], self.matches[role][0].index
        for claim in find_header_claims(self.sample, role):
            header = self.sample.headers[claim.index]
            concepts, tolerance = parse_concepts(header)[0], specification.tolerance
            if role == "mag" and "moment" in concepts and not self._is_moment(index) and not claim.is_certain:
                tolerance = _AGENCY_MAGNITUDE_TOLERANCE
            elif not claim.is_certain or (role == "mag" and self._is_moment(index) > ("moment" in concepts)):
                continue
            if role in _PAIRED_ROLES and "horizontal" in concepts:
                if f"{role}_h2" not in self.matches:
                    self._accept(f"{role}_h2", claim.index, "header")
            elif role == "mag_proxy" or specification.optional or role in _LONG_PERIOD_LIMITS:
                continue
            elif not self._is_consistent(role, claim.index, tolerance):
                if match_roles(header)[role].kind == "certain" or self._is_event_level(role, claim.index):
                    self.inference.ambiguities[role] = Ambiguity((self.sample.headers[index], header), True)
            elif claim.is_certain and self._has_gaps(role):
                self.matches[role].append(self.sample.create_match(claim.index, role))

    def _is_event_level(self, role: str, index: int) -> bool:
        is_event_role = load_roles()[role].level == "event"
        return is_event_role and bool(self.sample.is_event_level(self.sample.get_numbers(index)))

    def _has_gaps(self, role: str) -> bool:
        """Return whether another column may fill the gaps of `role`. Two kinds of id are never mixed."""
        is_blank = self.sample.get_text(self.matches[role][0].index).isna()
        return bool(is_blank.all() if role in ID_ROLES else is_blank.any())

    def _is_consistent(self, role: str, index: int, tolerance: float) -> bool:
        """Return whether the column at `index` agrees with that of `role`. Nested labels agree."""
        if load_roles()[role].range is None:
            labels, others = self.sample.get_groups(role), self.sample.get_labels(index)
            constancies = (measure_constancy(labels, others)[0], measure_constancy(others, labels)[0])
            return not all(constancy < MIN_AGREEMENT for constancy in constancies)
        if not self.sample.is_numeric(index):
            return False
        values = self.sample.convert_values(self.sample.create_match(index, role))
        expected = self.sample.get_values(role)
        if role in ("rake", "lon", "hypo_lon"):
            values = expected + (values - expected + 180) % 360 - 180
        relative = 0.0 if role in ("mag", *COORDINATES) else 0.02
        return not measure_agreement(values, expected, tolerance, relative) < _MIN_DUPLICATE_AGREEMENT

    def _is_needed(self, role: str) -> bool:
        """Return whether `role` would be derived or omitted, and the user has not settled it."""
        alternatives = next((group for group in _ALTERNATIVE_ROLES if role in group), (role,))
        user_map = self.sample.user_map
        if {*self.matches, *user_map.fill, *user_map.columns}.intersection(alternatives):
            return False
        if role == "mag_type":
            return self._is_open(role)
        if role == "mechanism":
            return "rake" not in (*self.matches, *user_map.fill, *user_map.columns)
        if role in (*_LONG_PERIOD_LIMITS, "damping"):
            has_spectra = any(name.startswith(SA.name) for name in self.matches)
            return has_spectra or not any(map(parse_intensity_column, self.matches))
        return not load_roles()[role].optional

    def _record_plausible(self, role: str, claims: list[Claim]) -> None:
        """Record those `claims` to `role` that add something to the columns already read."""
        headers = [
            header
            for claim in claims
            if not self._is_redundant(role, claim.index)
            for header in [self.sample.headers[claim.index]]
            if not self.format_columns or role in self.format_columns or _is_explicit(header, role)
        ]
        if headers:
            is_marker = role == "sensor_depth" and _is_marker(
                self.sample, self.sample.headers.index(headers[0])
            )
            self.inference.ambiguities[role] = Ambiguity(tuple(dict.fromkeys(headers)), is_marker=is_marker)

    def _is_redundant(self, role: str, index: int) -> bool:
        """Return whether the column at `index` repeats what is known, or could not matter as `role`."""
        if load_roles()[role].range is None or not self.sample.is_numeric(index):
            return False
        values = self.sample.get_numbers(index)
        if role == "sensor_depth":
            return not _is_marker(self.sample, index) and bool(np.nanmax(np.abs(values)) <= _MAX_VAULT_DEPTH)
        known = [self.sample.get_values(name) for name in self.matches if not parse_intensity_column(name)]
        if role in DISTANCES:
            repi = compute_repi(self.sample)
            known += [repi, np.hypot(repi, self.sample.get_values("hypo_depth"))]
        return any(
            measure_agreement(values, other, 0.051, 0.005) >= _MIN_DUPLICATE_AGREEMENT for other in known
        )


def _is_marker(sample: TableSample, index: int) -> bool:
    """Return whether the column at `index` holds labels, or only 0 and 1, and so no depths."""
    values = sample.get_numbers(index)
    return bool(np.isin(values[~np.isnan(values)], (0, 1)).all())


def _is_explicit(header: str, role: str) -> bool:
    match = match_roles(header).get(role)
    return match is not None and match.kind == "certain" and match.is_complete
