"""The alphabetical order of names, which is independent of the host's locale."""

import re
import unicodedata

# Latin letters that Unicode does not decompose into a base letter and a diacritic.
_BASE_LETTERS = str.maketrans("øđðıłħŧŋəɛɔɓɗɖƙƴ", "oddilhtneeobddky")
_LIGATURES = str.maketrans({"æ": "ae", "œ": "oe", "þ": "th"})
_APOSTROPHES = re.compile("['`\u00b4\u2018\u2019\u201b\u2032\u02b9\u02bb\u02bc\u02be\u02bf]")
_SEPARATORS = re.compile("[\\s\u2010-\u2015\u2212-]+")


def compute_sort_key(name: str) -> tuple[str, str, str]:
    """Return a key that compares base letters, then diacritics, then case.

    Apostrophes are ignored, and a hyphen counts as a space. "Émile" sorts between "Ana" and "Zoë".
    """
    decomposed = unicodedata.normalize("NFKD", _APOSTROPHES.sub("", name)).casefold()
    letters = decomposed
    if not letters.isascii():
        letters = "".join(each for each in letters if not unicodedata.combining(each))
        letters = letters.translate(_BASE_LETTERS).translate(_LIGATURES)
    return _SEPARATORS.sub(" ", letters), decomposed, name
