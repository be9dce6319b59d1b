"""Parse the orientation and sensor type from a channel label such as "090", "N28W", "UP" or "BHZ00"."""

import re

from seismocombo.core.errors import InputError

# SEED band, instrument and orientation codes, with an optional location code before or after them.
_SEED = re.compile(r"(?:\w\w[._])?([A-HLMS][GHLNPX])([ZNERTXY123])[\W_]*(\d\w|\w\d)?[\W_]*")
_VERTICAL = re.compile(r"(UP|UPW|UPDO|UP.?DOWN|DN|DWN|DOWN|U\W?D|D\W?U|VER|VERT\w*|VRT|VT|[UVZ]|\w?\w?Z)\d?")
_HORIZONTAL = re.compile(r"(H|HOR\w*|CH)?[12]|[LTRXY]\d?|F[NP]|S[NP]|(LON|LNG|TRA|TRN|TAN|RAD|HOR)\w*")
_COMPASS = {"N": 0.0, "S": 180.0, "E": 90.0, "W": 270.0}
_MAX_TILT = 5.0  # degrees from the horizontal or the vertical


def _strip_label(label: str) -> str:
    """Return `label` in upper case, without the words and punctuation around the direction."""
    return re.sub(r"\bCOMP(ONENT)?\b|DEG(REES)?\b", "", label.upper()).strip(" -_.:")


def _extract_direction(label: str) -> str:
    """Return the orientation code of a SEED `label`, or else the whole stripped label."""
    seed = _SEED.fullmatch(_strip_label(label))
    return seed[2] if seed else _strip_label(label)


def parse_seed_codes(label: str) -> tuple[str, str]:
    """Return the SEED band and instrument code of `label` (as "HN") and its location code; "" if absent."""
    seed = _SEED.fullmatch(_strip_label(label))
    return (seed[1], seed[3] or "") if seed else ("", "")


def parse_azimuth(label: str) -> float | None:
    """Return the azimuth that `label` states, in degrees east of north, or None."""
    direction = _extract_direction(label)
    if re.fullmatch(r"0|\d\d\d?(\.\d*)?", direction):
        return float(direction) if float(direction) <= 360 else None
    if bearing := re.fullmatch(r"([NS]) ?(\d\d?(?:\.\d+)?) ?([EW])", direction):
        clockwise = (bearing[1] == "N") == (bearing[3] == "E")
        return (_COMPASS[bearing[1]] + float(bearing[2]) * (1 if clockwise else -1)) % 360
    compass = re.fullmatch(r"(N\W?S|S\W?N|E\W?W|W\W?E|[NSEW])\d?|NORTH|SOUTH|EAST|WEST", direction)
    return _COMPASS[direction[0]] if compass else None


def is_vertical(label: str) -> bool | None:
    """Return whether `label` denotes a vertical channel, or None if it does not state the orientation."""
    direction = _extract_direction(label)
    if any(_VERTICAL.fullmatch(word) for word in (direction, *direction.split()[-1:])):
        return True
    return False if parse_azimuth(label) is not None or _HORIZONTAL.fullmatch(direction) else None


def is_third_channel(label: str) -> bool:
    """Return whether `label` is channel 3: usually vertical, but horizontal in some networks."""
    return _extract_direction(label) in ("3", "H3", "CH3")


def is_vertical_dip(dip: float) -> bool:
    """Return whether a sensor at `dip` degrees is vertical; raise if it is tilted. This overrides labels."""
    if _MAX_TILT < abs(dip) < 90 - _MAX_TILT:
        raise InputError(
            "its sensor dips {dip:g} degrees. Rotate it to the horizontal and vertical",
            code="tilted_sensor",
            dip=abs(dip),
        )
    return bool(abs(dip) > _MAX_TILT)
