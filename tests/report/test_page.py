import re
import stat
from base64 import b64decode
from html import unescape
from xml.etree import ElementTree

import pytest

from stream_pca.errors import UsageError
from stream_pca.report import write_report
from tests.report.sections import FAIL_ON_WARNINGS
from tests.scenes import CY, render_portraits

pytestmark = FAIL_ON_WARNINGS


def test_page_is_private_self_contained_and_escapes_names(recognizer, tmp_path):
    footnote_names = ["<script>alert(1)</script>", "김민준", "שרה"]
    legend_names = ["$\\frac{$", "_Zoë", "<b>&"]
    for person, name in enumerate(footnote_names + legend_names, CY):
        recognizer.enroll(name, *render_portraits(person, [0]))
    path = tmp_path / "report.html"
    path.write_text("an earlier, world-readable report")
    write_report(recognizer, path)

    html = path.read_text("utf-8")
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert html.count("<script>") == 1
    assert all(re.search(rf"#\d is {re.escape(name)}\.", unescape(html)) for name in footnote_names)
    assert all(url.startswith(("data:", "#")) for url in re.findall('(?:src|href)="(.*?)"', html))
    svgs = [b64decode(encoded) for encoded in re.findall('base64,(.*?)"', html)]
    assert all(ElementTree.fromstring(svg).tag.endswith("svg") for svg in svgs)
    assert any("_Zoë".encode() in svg and b"$\\frac{$" in svg for svg in svgs)


@pytest.mark.parametrize("relative_path", ["absent/report.html", ".", "x" * 300])
def test_invalid_path_raises_usage_error_and_writes_nothing(recognizer, tmp_path, relative_path):
    entries_before = set(tmp_path.iterdir())
    with pytest.raises(UsageError):
        write_report(recognizer, tmp_path / relative_path)
    assert set(tmp_path.iterdir()) == entries_before


def test_store_file_is_not_overwritten(enrolled_recognizer):
    with pytest.raises(UsageError, match=r"store\.sqlite"):
        write_report(enrolled_recognizer, enrolled_recognizer.services.store.file)
    assert len(enrolled_recognizer.people()) == 2
