import codecs
from pathlib import Path

import pytest
from assertions import raises_input_error

from seismocombo.core.io.contents import decode_text

PATH = Path("table.csv")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32", "cp1252"])
def test_the_default_encodings_are_read(encoding):
    text = "station_id,unit\nKöln,µm/s²\nMéxico,€\n"
    assert decode_text(text.encode(encoding), PATH) == text


@pytest.mark.parametrize("padding_row_count", [0, 100_000])
def test_a_stray_byte_changes_no_other_character(padding_row_count):
    text = "station_id,dip\nKahramanmaraş,45\n" + "A,45\n" * padding_row_count
    assert decode_text(text.encode() + b"B,45\xb0\n", PATH) == text + "B,45°\n"


@pytest.mark.parametrize(
    ("text", "encoding"), [("Kahramanmaraş", "cp1254"), ("築館", "shift_jis"), ("Ã©", "cp1252")]
)
def test_a_stated_encoding_is_used(text, encoding):
    assert decode_text(text.encode(encoding), PATH, encoding) == text


def test_a_stated_encoding_drops_the_byte_order_mark():
    assert decode_text(codecs.BOM_UTF8 + b"mag", PATH, "utf-8") == "mag"


@pytest.mark.parametrize(
    ("data", "encoding", "code"),
    [
        ("、".encode("shift_jis"), None, "undecodable_text"),
        ("Köln".encode("cp1252"), "utf-8", "undecodable_text"),
        (b"mag", "utf-9", "unknown_encoding"),
        (b"mag", "zlib", "unknown_encoding"),
        (b"GIF89a\0\0\0\0", None, "not_text"),
    ],
)
def test_undecodable_data_is_rejected(data, encoding, code):
    with raises_input_error(code):
        decode_text(data, PATH, encoding)
