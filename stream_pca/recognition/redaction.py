"""Redaction of a person's names in paths, source names and messages."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property

PLACEHOLDER = "[forgotten]"
OTHER_PERSON_PLACEHOLDER = "[other person]"

_PREFIX_LENGTH = 3

_SEPARATOR = r"(?:%20|[\W_])*"
_DIACRITICS = re.compile("[\u0300-\u036f]")


class NameRedactor:
    """Replaces whole-word occurrences of `names` with `placeholder`.

    Case, diacritics and the separators between a name's words are ignored, so "Ana Silva" matches
    "ana_silva2.jpg" and "AnaSilva". "Ana" does not match "banana".

    Parameters
    ----------
    names : Iterable[str]
        The current and former names of one person.
    get_other_names : Callable[[], Iterable[str]]
        Returns the names of the people who stay enrolled. An occurrence is kept if it is part of a
        longer one of those, or spelled exactly like one. Called once, at the first occurrence.
    placeholder : str, default=PLACEHOLDER
    """

    def __init__(
        self,
        names: Iterable[str],
        get_other_names: Callable[[], Iterable[str]],
        placeholder: str = PLACEHOLDER,
    ) -> None:
        self._patterns = [_compile_name(name) for name in sorted(names, key=len, reverse=True)]
        self._get_other_names, self._placeholder = get_other_names, placeholder

    def redact_text(self, text: str) -> str:
        """Return `text` with each unprotected occurrence of a name replaced."""
        if not self._contains_name(text):
            return text
        protected = [*self._find_protected_spans(text)]
        spans = sorted(
            (start, end)
            for pattern in self._patterns
            for start, end in _find_words(pattern, text)
            if not any(left <= start and end <= right for left, right in protected)
        )
        parts, position = [], 0
        for start, end in spans:
            if start >= position:
                parts += [text[position:start], self._placeholder]
            position = max(position, end)
        return "".join([*parts, text[position:]])

    def _contains_name(self, text: str) -> bool:
        folded = _fold_text(text)
        return any(pattern.search(folded) for pattern in self._patterns)

    @cached_property
    def _similar_names(self) -> Sequence[tuple[str, re.Pattern[str]]]:
        names = filter(self._contains_name, self._get_other_names())
        return [(name, _compile_name(name)) for name in names]

    def _find_protected_spans(self, text: str) -> Iterator[tuple[int, int]]:
        yield from (match.span() for match in re.finditer(re.escape(PLACEHOLDER), text))
        folded = _fold_text(text)
        for name, pattern in self._similar_names:
            if not pattern.search(folded):
                continue
            is_longer = not any(own.fullmatch(_fold_text(name)) for own in self._patterns)
            for start, end in _find_words(pattern, text):
                if is_longer or unicodedata.normalize("NFC", text[start:end]) == name:
                    yield start, end


class GalleryRedactor:
    """Replaces any of many `names` with `OTHER_PERSON_PLACEHOLDER`, as `NameRedactor` does.

    The names are indexed by their first letters, so only those that can occur in a text are
    compiled. Occurrences of `kept_names` are protected.
    """

    def __init__(self, names: Iterable[str], kept_names: Sequence[str]) -> None:
        self._kept_names = kept_names
        self._names_by_prefix = defaultdict(list)
        for name in names:
            words = _split_name(name)
            self._names_by_prefix[words[0][:_PREFIX_LENGTH]].append((name, words))

    def redact_text(self, text: str) -> str:
        """Return `text` with each unprotected occurrence of a name replaced."""
        folded, lengths = _fold_text(text), range(1, _PREFIX_LENGTH + 1)
        prefixes = {folded[i : i + length] for i in range(len(folded)) for length in lengths}
        names = [
            name
            for prefix in prefixes
            for name, words in self._names_by_prefix.get(prefix, ())
            if all(word in folded for word in words)
        ]
        redactor = NameRedactor(names, lambda: self._kept_names, OTHER_PERSON_PLACEHOLDER)
        return redactor.redact_text(text)


def _fold_text(text: str) -> str:
    if text.isascii():
        return text.lower()
    return _DIACRITICS.sub("", unicodedata.normalize("NFD", text.casefold()))


def _split_name(name: str) -> list[str]:
    """Return the folded words of `name`."""
    folded = _fold_text(name) or name
    return re.findall(r"[^\s_.,'\u2019-]+", folded) or [folded]


def _compile_name(name: str) -> re.Pattern[str]:
    """Return a pattern for folded text."""
    return re.compile(_SEPARATOR.join(map(re.escape, _split_name(name))))


def _find_words(pattern: re.Pattern[str], text: str) -> Iterator[tuple[int, int]]:
    """Yield the spans of `text` whose folded form matches `pattern` between word boundaries."""
    pieces = [_fold_text(character) for character in text]
    indices = [index for index, piece in enumerate(pieces) for _ in piece] + [len(text)]
    folded, position = "".join(pieces), 0
    while match := pattern.search(folded, position):
        start, end = indices[match.start()], indices[match.end()]
        if start < end and _is_word_boundary(text, start) and _is_word_boundary(text, end):
            yield start, end
        position = match.start() + 1


def _is_word_boundary(text: str, index: int) -> bool:
    """Letters, digits and camelCase words are separate words. So is each CJK character."""
    before, after = _DIACRITICS.sub("", text[:index])[-1:], text[index : index + 1]
    if before.isdigit() and after.isdigit():
        return text[:index].endswith("%20")
    if not (before.isalpha() and after.isalpha()):
        return True
    starts_word = after.isupper() and (before.islower() or text[index + 1 : index + 2].islower())
    return starts_word or any(unicodedata.east_asian_width(c) == "W" for c in (before, after))
