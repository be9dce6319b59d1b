"""Parse a header into the concepts of `datasets/vocabulary.toml`, and match it to roles."""

import re
import tomllib
import unicodedata
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Literal

import pydantic

from seismocombo.core.io.bundled import get_bundled_directory
from seismocombo.core.io.contents import read_text
from seismocombo.records.mapping.intensity_headers import parse_intensity_header
from seismocombo.records.mapping.units import is_unit, split_header

PatternKind = Literal["certain", "by_level", "plausible"]
_PATTERN_KINDS: tuple[PatternKind, ...] = ("certain", "by_level", "plausible")
_CASE_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_TOKEN = re.compile(r"[^\W\d_]+|\d+")
_MAX_JOINED_TOKENS = 4
_MAX_HEADER_LENGTH = 100
_PLACEHOLDER_HEADER = re.compile(r"(?i)(unnamed|col(umn)?|field|var|feature|[a-z])?[\W\d_]*")


class Role(pydantic.BaseModel, frozen=True, extra="forbid"):
    """The headers and values that indicate one standard column. vocabulary.toml describes the fields."""

    certain: list[str] = []
    by_level: list[str] = []
    plausible: list[str] = []
    allows: str = ""
    neutral: str = ""
    level: Literal["event", "record"] | None = None
    range: tuple[float, float] | None = None
    tolerance: float = 0.0
    optional: bool = False


@dataclass(frozen=True)
class HeaderMatch:
    """How a header fits a role: the `kind` and `rank` of its pattern, and whether every word is known."""

    kind: PatternKind
    rank: int
    is_complete: bool


@dataclass(frozen=True)
class _Vocabulary:
    roles: dict[str, Role]
    concepts_by_word: dict[str, set[str]]
    # The words that are distinctive enough to be found inside an unknown one.
    embedded_word: re.Pattern[str]


def _fold_text(text: str) -> str:
    """Remove the accents of `text`, and keep its letter case."""
    decomposed = unicodedata.normalize("NFKD", text.replace("\N{LATIN SMALL LETTER DOTLESS I}", "i"))
    return "".join(character for character in decomposed if not unicodedata.combining(character))


@cache
def _load_vocabulary() -> _Vocabulary:
    document = tomllib.loads(read_text(get_bundled_directory("datasets") / "vocabulary.toml"))
    concepts_by_word: dict[str, set[str]] = {}
    for concept, words in document["concepts"].items():
        for word in _fold_text(words).casefold().split():
            concepts_by_word.setdefault(word, set()).add(concept)
    distinctive = [word for word in concepts_by_word if len(word) > 4 or not word.isascii()]
    return _Vocabulary(
        {name: Role.model_validate(fields) for name, fields in document["roles"].items()},
        concepts_by_word,
        re.compile(f"({'|'.join(sorted(distinctive, key=len, reverse=True))})"),
    )


def load_roles() -> dict[str, Role]:
    """Load the roles that can be inferred, in the order in which they are resolved."""
    return _load_vocabulary().roles


def _split_compound(token: str, max_word_count: int = 3) -> list[str] | None:
    """Split a `token` such as "evlat" into known words of two or more letters; None if that is impossible."""
    concepts_by_word = _load_vocabulary().concepts_by_word
    for length in range(len(token), 1, -1):
        word, remainder = token[:length], token[length:]
        if word not in concepts_by_word or (remainder and "filler" in concepts_by_word[word]):
            continue
        if not remainder:
            return [word] if "filler" not in concepts_by_word[word] or is_unit(word) else None
        if max_word_count > 1 and (others := _split_compound(remainder, max_word_count - 1)):
            return [word, *others]
    return None


def _split_unknown_token(token: str) -> list[str]:
    """Split `token` into known words, an initial and a word (as "elat"), or around a distinctive word."""
    vocabulary = _load_vocabulary()
    if words := _split_compound(token):
        return words
    if len(token) > 3 and token[1:] in vocabulary.concepts_by_word:
        return [token[0], token[1:]]
    return list(filter(None, vocabulary.embedded_word.split(token)))


@lru_cache(8192)
def parse_concepts(header: str, *, split_unknown: bool = True) -> tuple[frozenset[str], bool]:
    """Return the concepts of the words in `header`, and whether every word is known.

    With `split_unknown`, known words are also sought inside an unknown one.

    >>> concepts, is_complete = parse_concepts("Profundidad del sismo (km)")
    >>> sorted(concepts), is_complete
    (['depth', 'event'], True)
    """
    vocabulary = _load_vocabulary()
    name, suffix = split_header(header[:_MAX_HEADER_LENGTH])
    text = _fold_text(name if is_unit(suffix) else header[:_MAX_HEADER_LENGTH])
    tokens = _TOKEN.findall(_CASE_BOUNDARY.sub(" ", text).casefold())
    words: list[str] = []
    while tokens:
        # Separators may fall inside a word, as in "high pass", "Vs_30" and "Z1.0".
        for count in range(min(_MAX_JOINED_TOKENS, len(tokens)), 0, -1):
            if (joined := "".join(tokens[:count])) in vocabulary.concepts_by_word:
                words.append(joined)
                break
        else:
            words += _split_unknown_token(joined) if split_unknown else _split_compound(joined) or [joined]
        del tokens[:count]
    concepts = {concept for word in words for concept in vocabulary.concepts_by_word.get(word, ())}
    return frozenset(concepts - {"filler"}), all(word in vocabulary.concepts_by_word for word in words)


@cache
def _compile_patterns(name: str) -> tuple[list[tuple[PatternKind, list[set[str]]]], set[str]]:
    """Return the patterns of the role `name` as sets of alternatives, and all concepts that it allows."""
    role = load_roles()[name]
    patterns = [
        (kind, [set(term.split("|")) for term in pattern.split()])
        for kind in _PATTERN_KINDS
        for pattern in getattr(role, kind)
    ]
    return patterns, set(role.allows.split()).union(*(term for _, terms in patterns for term in terms))


@lru_cache(8192)
def match_roles(header: str) -> dict[str, HeaderMatch]:
    """Return the roles that `header` may denote."""
    concepts, is_complete = parse_concepts(header)
    # A word found by chance in an unknown one, as "cld" in "Rjb.CCLD", must not hide the others' role.
    if is_complete or "other" in concepts:
        return _match_concepts(concepts, is_complete)
    exact_concepts = parse_concepts(header, split_unknown=False)[0]
    return _match_concepts(concepts, False) or _match_concepts(exact_concepts, False)


def _match_concepts(concepts: frozenset[str], is_complete: bool) -> dict[str, HeaderMatch]:
    """Return the roles that fit the `concepts` of a header, all of whose words are known if `is_complete`."""
    matches: dict[str, HeaderMatch] = {}
    for name in load_roles() if concepts else ():
        patterns, allowed = _compile_patterns(name)
        # A number or an axis that the role does not explain, as in "rake_2", counts as an unknown word.
        if concepts - {"horizontal"} <= allowed:
            for rank, (kind, terms) in enumerate(patterns):
                if all(term & concepts for term in terms):
                    matches[name] = HeaderMatch(kind, rank, is_complete and concepts <= allowed)
                    break
    return matches


def is_role_header(cell: str) -> bool:
    """Return whether `cell` names a role in known words only, and so probably belongs to a header row."""
    return (len(cell) > 2 or not cell.isascii()) and any(
        match.is_complete and match.kind != "plausible" for match in match_roles(cell).values()
    )


def is_uninformative(header: str, role: str) -> bool:
    """Return whether `header` leaves `role` open: it is a placeholder, or has no word of another role."""
    name, suffix = split_header(header)
    if _PLACEHOLDER_HEADER.fullmatch(name if is_unit(suffix) else header):
        return True
    concepts = parse_concepts(header)[0] - {"horizontal", *load_roles()[role].neutral.split()}
    return not concepts and not parse_intensity_header(header).imt
