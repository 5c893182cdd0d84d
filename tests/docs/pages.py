"""Parses the Markdown pages of the manual."""

import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]

FENCED_BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class CodeBlock:
    language: str
    code: str


@dataclass(frozen=True)
class Page:
    name: str
    """The path from the repository's root."""

    @property
    def path(self):
        return ROOT / self.name

    def read_text(self):
        return self.path.read_text(encoding="utf-8")

    def read_prose(self):
        """Return the text outside fenced blocks."""
        return FENCED_BLOCK.sub("", self.read_text())

    def list_blocks(self):
        matches = FENCED_BLOCK.findall(self.read_text())
        return [CodeBlock(language, textwrap.dedent(code)) for _, language, code in matches]

    def list_links(self):
        return re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`]*`", "", self.read_prose()))

    def list_anchors(self):
        """Return the anchors that GitHub generates for the headings."""
        headings = re.findall(r"^#+ (.*)$", self.read_prose(), re.MULTILINE)
        return [re.sub(r"[^\w\- ]", "", each.lower()).replace(" ", "-") for each in headings]

    def list_table_rows(self, *columns):
        """Return the rows, as lists of cells, of each table whose header starts with `columns`."""
        rows = []
        for table in re.findall(r"(?:^\|.*\n)+", self.read_prose(), re.MULTILINE):
            header, _, *body = (
                [cell.strip() for cell in line[1:-1].split("|")] for line in table.splitlines()
            )
            if tuple(header[: len(columns)]) == columns:
                rows += body
        return rows


def list_code_spans(text):
    return re.findall(r"`([^`]+)`", text)


PAGES = [
    Page(path.relative_to(ROOT).as_posix())
    for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
]
