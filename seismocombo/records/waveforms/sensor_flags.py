"""Infer from the text of a header that a sensor is not free-field, by the rule in `quality/flags.py`."""

import re

BOREHOLE, BUILDING, DAM_OR_BRIDGE = "borehole", "upper floor", "dam or bridge"
STRUCTURE, BAD_QUALITY, LATE_TRIGGER = "in a structure", "bad quality", "late trigger"

_FREE_FIELD = re.compile(r"(?i)free.?field|\bFF\b|surface|\bgrounds\b|\breference\b|(?<![\d.])0 ?(m|ft)\b")
_LOWEST_LEVEL = re.compile(r"(?i)\bbase(ment)?\b|\bfoundation\b|\b(ground|1st|first) +(fl|floor|level)\b")
# Stations are often named after a nearby dam or bridge, so a name must state the part of the structure.
_NAME_PATTERNS = {
    BOREHOLE: r"bore.?hole|down.?hole",
    BUILDING: r"\broof\b|penthouse|\b([2-9]|\d\d)(st|nd|rd|th) +(fl|floor|level)\b",
    DAM_OR_BRIDGE: r"\babut(ment)?\b|\bdam\b.*\b(crest|toe)\b",
}
_LOCATION_PATTERNS = {
    BOREHOLE: r"\bdepth\b|\bdeep\b",
    BUILDING: r"\b(floor|level) +([2-9]|\d\d)\b|mezzanine",
    DAM_OR_BRIDGE: r"\b(crest|deck|bent|pier|span|girder)\b",
}


def infer_sensor_flag(name: str, location: str = "", station_flag: str | None = None) -> str | None:
    """Return the flag that the station's `name` or the sensor's `location` implies, else `station_flag`."""
    if _FREE_FIELD.search(location):
        return None
    for reason, pattern in _NAME_PATTERNS.items():
        matches_name = re.search(pattern, name, re.I) and not _FREE_FIELD.search(name)
        if matches_name or re.search(f"{pattern}|{_LOCATION_PATTERNS[reason]}", location, re.I):
            return reason
    return None if station_flag == STRUCTURE and _LOWEST_LEVEL.search(location) else station_flag
