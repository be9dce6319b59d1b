"""`seismocombo gmpes`: the available candidates and pools."""

import json
import textwrap
from dataclasses import asdict
from typing import Annotated, Any

import typer

from seismocombo.cli.options import Encoding, Json, Quiet
from seismocombo.cli.output import print_note
from seismocombo.core.errors import InputError, suggest_names


def run_command(
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="[WORD]...", help="Words to search for; or a pool or file to look into."),
    ] = None,
    list_all: Annotated[bool, typer.Option("--all", help="List every GMPE.")] = False,
    encoding: Encoding = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """List the pools, search the GMPEs, or check candidates and show what they cover.

    \b
    Examples:
      seismocombo gmpes                  the pools and their members
      seismocombo gmpes boore 2014       search names, regions and descriptions
      seismocombo gmpes active-crust     periods, ranges and predictors of a pool
      seismocombo gmpes subduction-interface:Japan
      seismocombo gmpes my_relations.py  try your own (the file is run)
    """
    if not words and not list_all:
        _print_pools(as_json)
        print_note(
            "`seismocombo gmpes WORD` searches all GMPEs, and `--all` lists them.", quiet=quiet or as_json
        )
        return
    entries = _find_entries(words or [], encoding)
    print(json.dumps(entries) if as_json else _format_entries(entries))


def _print_pools(as_json: bool) -> None:
    """Print each bundled pool with its members and regions."""
    from seismocombo.candidates.pools import load_bundled_pools

    if as_json:
        pools = [
            {"name": name, **asdict(pool), "candidates": pool.members}
            for name, pool in load_bundled_pools().items()
        ]
        print(json.dumps(pools))
        return
    for name, pool in load_bundled_pools().items():
        paragraphs = [", ".join(pool.labels.get(member, member) for member in pool.members)]
        if pool.regions:
            paragraphs.append(f"Regions, as {name}:REGION: {', '.join(pool.regions)}")
        lines = (textwrap.fill(text, 100, initial_indent="  ", subsequent_indent="  ") for text in paragraphs)
        print(f"{name}: {pool.description}", *lines, "", sep="\n")


def _find_entries(words: list[str], encoding: str | None) -> list[dict[str, Any]]:
    """Describe the pools or files that `words` name, or else the pools and GMPEs that match all `words`."""
    from seismocombo.candidates.catalogue import describe_candidate, list_gmpe_names, search_gmpes
    from seismocombo.candidates.loading import is_compound_source, load_candidates
    from seismocombo.candidates.pools import load_bundled_pools

    if words and all(map(is_compound_source, words)):
        return [describe_candidate(candidate) for candidate in load_candidates(words, encoding=encoding)]
    pools = [
        {"name": name, "region": pool.tectonic_region, "note": f"a pool of {len(pool.members)}"}
        for name, pool in load_bundled_pools().items()
        if all(word.lower() in f"{name} {pool.description}".lower() for word in words)
    ]
    entries = pools + search_gmpes(words)
    for entry in entries:
        if [entry["name"].lower()] == [word.lower() for word in words]:
            try:
                entry |= describe_candidate(load_candidates(entry["name"])[0])
            except InputError as error:
                entry["note"] = str(error).removeprefix(f"{entry['name']} ")
    if not entries:
        suggestion = suggest_names("".join(words), [*list_gmpe_names(), *load_bundled_pools()])
        raise InputError(
            "No GMPE or pool matches {query!r}.{suggestion} `--all` lists every one.",
            code="no_matching_gmpe",
            query=" ".join(words),
            suggestion=suggestion,
        )
    return entries


def _format_entries(entries: list[dict[str, Any]]) -> str:
    """Format `entries` as left-aligned columns, with the long lists of predictors near the end."""
    order = ("name", "region", "component", "measures", "magnitudes", "distances", "weight", "needs", "note")
    columns = [key for key in order if any(entry.get(key) not in (None, "", 1) for entry in entries)]
    rows = [
        columns,
        *([f"{entry.get(key, ''):{'g' * (key == 'weight')}}" for key in columns] for entry in entries),
    ]
    widths = [min(max(map(len, cells)), 44) for cells in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
