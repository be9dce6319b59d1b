"""Fixtures for the tests that read tables."""

import pytest

FLATFILE_TEXT = """\
event_id,station_id,event_time,mag,rake,hypo_depth,rjb,vs30,vs30measured,PGA,SA(1.0)
007,Köln,2019-07-14,6.5,-90,10.5,12.25,1200,true,0.215,0.11
007,B2,2019-07-14,6.5,-90,10.5,40.1,350.5,false,0.05,
e2,Köln,2020-01-02,5.25,180,7,3.125,1200,true,1.125,0.02
e2,C 3,2020-01-02,5.25,180,7,140,420,false,0.00012,0.0004
"""


@pytest.fixture
def flatfile_text():
    """The text of a small, clean flatfile."""
    return FLATFILE_TEXT


@pytest.fixture
def save(tmp_path):
    """A function that writes text or bytes to a file in `tmp_path`, and returns its path."""

    def write_file(contents, name="table.csv", encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents if isinstance(contents, bytes) else contents.encode(encoding))
        return path

    return write_file
