"""Detect the format of an accelerogram file from its contents, and dispatch to its reader."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from seismocombo.core.errors import InputError
from seismocombo.core.io.contents import decode_text, read_bytes
from seismocombo.records.waveforms.channel import Channel, ChannelLoader
from seismocombo.records.waveforms.obspy_formats import Calibration, read_with_obspy
from seismocombo.records.waveforms.text import afad, at2, cesmd, cosmos, esm, geonet, smc

HEAD_BYTES = 4096
# The first match takes precedence: GeoNet, RENADIC, CESMD and USC all derive from one Caltech format.
_TEXT_SIGNATURES = {
    "AT2": rb"(?i)(.*\n){3}.*\bNPTS\b.*\bDT\b",
    "ESM": rb"(?i)EVENT_NAME\s*:",
    "KNET": rb"Origin Time +\d{4}/",
    "StationXML": rb"(?s)<.*FDSNStationXML",
    "COSMOS": rb"(?i).{0,40}\(Format v\d",
    "SMC": rb"(?i)[1-5] ((UN)?CORRECTED ACCELEROGRAM|VELOCITY|DISPLACEMENT|RESPONSE SPECTRA) *\n",
    "AFAD": rb"(?i)STRONG GROUND MOTION RECORDS OF T",
    "GeoNet": rb"(?i)(un)?corrected accelerogram.*\nSite ",
    "RENADIC": rb"(.*\n){1,12}.*UNIVERSIDAD DE CHILE - RENADIC",
    "CESMD": rb"(?i)(un)?corrected accelerogram(.*\n){1,9}Chan *\d+:",
    "USC": rb".*CORRECTED ACCELEROGRAM",
    "CWB": rb"#(Earthquake Information|StationCode)",
    "BHRC": rb"\* VOL\d",
    "UNAM": rb"(.*\n){1,12} *ARCHIVO ESTANDAR DE ACELERACION",
}
_READERS = {
    "AT2": at2.read_channels,
    "ESM": esm.read_channels,
    "CESMD": cesmd.read_channels,
    "COSMOS": cosmos.read_channels,
    "GeoNet": geonet.read_channels,
    "SMC": smc.read_channels,
    "AFAD": afad.read_channels,
}
_OBSPY_FORMATS = ("KNET", "MSEED", "SAC")
_GMPROCESS_FORMATS = ("BHRC", "CWB", "RENADIC", "UNAM", "USC")
_SAC_VERSIONS = {version.to_bytes(4, order) for version in (6, 7) for order in ("little", "big")}


def detect_waveform_format(data: bytes) -> str | None:
    """Return the name of the accelerogram format of `data`, or "StationXML", or None for anything else."""
    if re.match(
        rb"[\d \0]{6}[DRQM][ \0][\w ]{12}[\x07\x08]|[\d \0]{6}[DRQM][ \0][\w ]{12}.[\x07\x08]",
        data,
        re.DOTALL,
    ):
        return "MSEED"
    if data[304:308] in _SAC_VERSIONS and not data.startswith((b"PAR1", b"PK", b"\xd0\xcf")):
        return "SAC"
    head = data[:HEAD_BYTES].lstrip(b"\xef\xbb\xbf\xff\xfe").replace(b"\0", b"").lstrip()
    head = head.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return next((name for name, pattern in _TEXT_SIGNATURES.items() if re.match(pattern, head)), None)


def open_channels(path: Path, calibration: Calibration, encoding: str | None = None) -> list[ChannelLoader]:
    """Return a loader for each channel in the file at `path`.

    `calibration` applies to miniSEED and SAC, and `encoding` to the text formats. Errors of the readers and
    loaders do not name the file; the caller adds it.
    """
    data = read_bytes(path)
    format = detect_waveform_format(data) or ""
    if format in _OBSPY_FORMATS:
        return read_with_obspy(data, format, path, calibration)
    if format in _GMPROCESS_FORMATS:
        raise InputError(
            "it is in the {format} format, which seismocombo does not read. Process it with gmprocess, "
            "and ingest the table that it exports",
            code="unsupported_waveform_format",
            format=format,
        )
    if format not in _READERS:
        raise InputError(
            "it is not an accelerogram in any of {formats}",
            code="unknown_waveform_format",
            formats=", ".join([*_READERS, *_OBSPY_FORMATS]),
        )
    if format == "SMC":  # Some writers pad an empty station code with NULs.
        data = re.sub(rb"\0{2,}", b" ", data)
    text = decode_text(data, path, encoding)
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\xa0", " ").lstrip()
    with _translate_parse_errors(format):
        return [partial(_load_channel, loader, format) for loader in _READERS[format](text, path)]


def _load_channel(loader: ChannelLoader, format: str) -> Channel:
    with _translate_parse_errors(format):
        return loader()


@contextmanager
def _translate_parse_errors(format: str) -> Iterator[None]:
    """Convert the built-in exceptions that parsing a file of `format` raises to `InputError`."""
    try:
        yield
    except InputError:
        raise
    except KeyError as error:
        raise InputError(
            "its header has no {field}", code="missing_header_field", field=str(error)
        ) from error
    except (ValueError, IndexError, ArithmeticError) as error:
        raise InputError(
            "it is a damaged {format} file ({cause})",
            code="damaged_waveform",
            format=format,
            cause=str(error),
        ) from error
