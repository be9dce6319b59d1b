"""Fixtures that draw without pyplot and find artists."""

import pytest

import seismocombo as sc


@pytest.fixture(autouse=True)
def off_screen():
    with sc.plot.off_screen():
        yield


@pytest.fixture
def find_artist():
    """Return a function that finds the only artist of some axes with a given gid or label."""

    def find(ax, name):
        (artist,) = [child for child in ax.get_children() if name in (child.get_gid(), child.get_label())]
        return artist

    return find
