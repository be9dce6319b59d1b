"""Read a file's bytes or text, decompressed and within a size limit."""

import bz2
import codecs
import gzip
import hashlib
import io
import json
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import IO, Any

from seismocombo.core.errors import InputError

SIZE_LIMIT = 1 << 30
_CHUNK_SIZE = 1 << 24
_DECOMPRESSORS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
_CORRUPTION_ERRORS = (
    OSError,
    EOFError,
    RuntimeError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    tarfile.TarError,
)
# Control characters that occur in no text file.
_BINARY_CHARACTER = re.compile("[\x00-\x06]")
_WORKBOOK_PARTS = {"[Content_Types].xml", "content.xml"}
# The `errors` mode of `decode_text`: bytes that are invalid as Unicode are read as Windows-1252.
_AS_WINDOWS_1252 = "seismocombo.windows-1252"
_submit_digest: ContextVar[Callable[[Path, bytes], None] | None] = ContextVar("submit_digest", default=None)


@contextmanager
def record_file_digests() -> Iterator[dict[Path, str]]:
    """Yield a mapping that, after the block, has the SHA-256 of each file that `read_bytes` read within it.

    The digest is of the very bytes that were read, before decompression, so it also holds for a pipe. It is
    computed in a thread, while the block parses them.
    """
    digests: dict[Path, str] = {}
    pending: dict[Path, Any] = {}
    with ThreadPoolExecutor(1) as executor:
        token = _submit_digest.set(
            lambda path, data: pending.update({path: executor.submit(hashlib.sha256, data)})
        )
        try:
            yield digests
        finally:
            _submit_digest.reset(token)
    digests.update({path: future.result().hexdigest() for path, future in pending.items()})


def check_size(size: int, path: Path) -> None:
    """Raise an `InputError` if `size`, the decompressed bytes of `path`, exceeds `SIZE_LIMIT`."""
    if size > SIZE_LIMIT:
        raise InputError(
            "{path} exceeds the limit of {limit_gib:g} GiB when decompressed. Keep only the rows and columns "
            "that you need.",
            code="file_too_large",
            path=path,
            limit_gib=SIZE_LIMIT / 2**30,
        )


def read_bytes(path: Path) -> bytes:
    """Read `path`, decompressing gzip, bzip2 and xz, and extracting a zip or tar archive of one file."""
    try:
        check_size(path.stat().st_size, path)
        with path.open("rb") as file:
            data = file.read() if path.is_file() else _read_within_limit(file, path)
        if submit_digest := _submit_digest.get():
            submit_digest(path, data)
        if data.startswith(b"\x1f\x8b"):
            check_size(_read_gzip_size(data), path)
        if opener := _find_decompressor(data):
            with opener(io.BytesIO(data)) as stream:
                data = _read_within_limit(stream, path)
        if data[257:262] == b"ustar":
            return _extract_tar(data, path)
        return _extract_zip(data, path) if data.startswith(b"PK\x03\x04") else data
    except FileNotFoundError as error:
        raise InputError(
            "{path} does not exist. Check the file name and the directory.", code="file_not_found", path=path
        ) from error
    except (IsADirectoryError, PermissionError) as error:
        raise InputError(
            "Cannot read {path}: {reason}. Give the path of a readable file.",
            code="file_unreadable",
            path=path,
            reason=error.strerror,
        ) from error
    except _CORRUPTION_ERRORS as error:
        raise InputError(
            "{path} is damaged or truncated ({reason}). Copy or save it again.",
            code="file_damaged",
            path=path,
            reason=str(error),
        ) from error


def read_head(path: Path, size: int = 4096) -> bytes:
    """Return the first `size` bytes of `path` after any gzip, bzip2 or xz decompression; b"" on failure."""
    try:
        with path.open("rb") as file:
            head = file.read(size)
        if opener := _find_decompressor(head):
            with opener(path) as stream:
                return bytes(stream.read(size))
    except _CORRUPTION_ERRORS:
        return b""
    return head


def _read_gzip_size(data: bytes) -> int:
    """Return the decompressed size in the trailer of the gzip `data`, if it implies a ratio of 100 to 1,040.

    Otherwise return 0: the last bytes of a truncated file are arbitrary.
    """
    size = int.from_bytes(data[-4:], "little")
    return size if 100 * len(data) < size < 1040 * len(data) else 0


def _find_decompressor(data: bytes) -> Any:
    return next((opener for magic, opener in _DECOMPRESSORS.items() if data.startswith(magic)), None)


def _read_within_limit(stream: IO[bytes], path: Path) -> bytes:
    chunks: list[bytes] = []
    while chunk := stream.read(_CHUNK_SIZE):
        chunks.append(chunk)
        check_size(sum(map(len, chunks)), path)
    return b"".join(chunks)


def _get_only_member(names: list[str], path: Path) -> str:
    visible_names = [name for name in names if not Path(name).name.startswith(".")]
    if len(visible_names) != 1:
        raise InputError(
            "{path} contains {file_count} files. Extract it and give the file or directory to read.",
            code="ambiguous_archive",
            path=path,
            file_count=len(visible_names),
        )
    return visible_names[0]


def _extract_zip(data: bytes, path: Path) -> bytes:
    """Return the one file in the zip `data`. A workbook is a zip archive too, and is returned unchanged."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        check_size(sum(member.file_size for member in archive.infolist()), path)
        if _WORKBOOK_PARTS & set(archive.namelist()):
            return data
        return archive.read(_get_only_member([name for name in archive.namelist() if name[-1] != "/"], path))


def _extract_tar(data: bytes, path: Path) -> bytes:
    """Return the one file in the tar `data`."""
    with tarfile.open(fileobj=io.BytesIO(data), mode="r:") as archive:
        member = archive.getmember(
            _get_only_member([entry.name for entry in archive if entry.isfile()], path)
        )
        check_size(member.size, path)
        file = archive.extractfile(member)
        return file.read() if file else b""


def _decode_invalid_bytes(error: Any) -> tuple[str, int]:
    return error.object[error.start : error.end].decode("cp1252"), error.end


codecs.register_error(_AS_WINDOWS_1252, _decode_invalid_bytes)


def decode_text(data: bytes, path: Path, encoding: str | None = None) -> str:
    """Decode `data`, the contents of `path`, without any byte-order mark.

    Without an `encoding`, UTF-8, UTF-16, UTF-32 and Windows-1252 are read. An invalid byte in UTF-8 text
    affects only its own character.
    """
    try:
        text = data.decode(encoding or json.detect_encoding(data), "strict" if encoding else _AS_WINDOWS_1252)
    except LookupError:
        raise InputError(
            "{encoding!r} is not a text encoding. Give one such as cp1254 or shift_jis.",
            code="unknown_encoding",
            encoding=encoding,
        ) from None
    except UnicodeError as error:
        raise InputError(
            "{path} is not text in {encoding}. Save it as UTF-8. For records, scenarios, a candidate's table "
            "or a hazard table, --encoding (encoding= in Python) can state another.",
            code="undecodable_text",
            path=path,
            encoding=encoding or "UTF-8, UTF-16 or Windows-1252",
        ) from error
    if _BINARY_CHARACTER.search(text, 0, 4096):
        raise InputError(
            "{path} is not text, a workbook or Parquet. Save it as CSV.", code="not_text", path=path
        )
    return text.removeprefix("\N{BYTE ORDER MARK}")


def read_text(path: Path, encoding: str | None = None) -> str:
    return decode_text(read_bytes(path), path, encoding)
