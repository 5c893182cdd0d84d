"""The links and the inline commands in the manual refer to things that exist."""

import re

import pytest

from tests.docs.commands import find_command_name, list_unknown_options
from tests.docs.pages import PAGES, ROOT, Page, list_code_spans


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_internal_links_resolve(page):
    broken_links = []
    for link in page.list_links():
        if link.startswith("https://"):
            continue
        target, _, anchor = link.partition("#")
        path = (page.path.parent / target).resolve() if target else page.path
        if not path.exists() or (anchor and anchor not in Page(str(path)).list_anchors()):
            broken_links.append(link)
    assert broken_links == []


def test_readme_links_to_every_page():
    linked_names = {link.partition("#")[0] for link in Page("README.md").list_links()}
    assert {page.name for page in PAGES} - linked_names == {"README.md"}


def test_inline_commands_and_their_options_exist():
    for page in PAGES:
        for span in list_code_spans(page.read_prose()):
            words = span.removeprefix("stream-pca ").split()
            if find_command_name(words):
                assert list_unknown_options(words) == [], (page.name, span)
            else:
                assert not re.match("stream-pca [a-z]", span), (page.name, span)


def test_pages_that_other_files_mention_exist():
    paths = [*ROOT.glob("config/*"), *ROOT.glob("stream_pca/**/*.py"), ROOT / "Dockerfile"]
    for path in paths:
        for name in re.findall(r"docs/[\w/-]+\.md", path.read_text(encoding="utf-8")):
            assert (ROOT / name).exists(), (path, name)
