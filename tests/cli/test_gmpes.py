"""`seismocombo gmpes`."""

import json

import pytest


def test_without_a_search_term_the_pools_and_their_members_are_listed(run_cli):
    code, out, _ = run_cli("gmpes")
    assert code == 0
    assert all(word in out for word in ("active-crust", "thesis-1997", "SpudichEtAl1997", "BooreEtAl2014"))


def test_a_pools_regions_are_listed_and_can_be_inspected(run_cli):
    assert "subduction-inslab:REGION: Alaska" in run_cli("gmpes")[1]
    pools = {pool["name"]: pool for pool in json.loads(run_cli("gmpes", "--json")[1])}
    assert len(pools["nga-east"]["candidates"]) == 17
    assert "KuehnEtAl2020SSlabTaiwan" in run_cli("gmpes", "subduction-inslab:taiwan")[1]
    code, _, err = run_cli("gmpes", "subduction-inslab:Peru")
    assert code == 2
    assert "SouthAmerica" in err


@pytest.mark.slow
def test_a_search_matches_every_term_and_notes_unusable_gmpes(run_cli):
    entries = {
        entry["name"]: entry for entry in json.loads(run_cli("gmpes", "campbell", "2016", "--json")[1])
    }
    assert entries["BozorgniaCampbell2016"]["component"] == "vertical"
    assert "Campbell1997" not in entries


@pytest.mark.slow
def test_a_pool_or_an_exact_name_shows_its_periods(run_cli):
    assert "SA 0.03-5 s" in run_cli("gmpes", "thesis-1997")[1]
    assert "SA 0.1-2 s" in run_cli("gmpes", "spudichetal1999")[1]


@pytest.mark.slow
def test_no_match_exits_2_with_similar_names(run_cli):
    code, out, err = run_cli("gmpes", "Bore2014")
    assert (code, out) == (2, "")
    assert "BooreEtAl2014" in err
