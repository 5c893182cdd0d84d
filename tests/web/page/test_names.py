"""Searching, sorting and suggesting names."""

from playwright.sync_api import expect

from stream_pca.records.collation import compute_sort_key
from tests.scenes import CY, DEE, render_portraits
from tests.web.harness import record_sighting
from tests.web.page.actions import expect_toast, get_face_counts, sign_in

MATCHES_BY_NAME = {
    "Seán O\u2019Brien": ["o'brien", "obrien", "o brien", "O\u00b4BRIEN sean", " "],
    "D'Arcy": ["d\u2019arcy"],
    "Łukasz": ["lukasz", "ŁUK"],
    "Lukasz": ["łukasz"],
    "Rosa Adams": ["adams rosa", "Adams, Rosa", "ro ad", "dam"],
    "Anne-Marie": ["anne marie", "annemarie", "marie-anne", "anne\u2013marie"],
    "Anne Marie": ["anne-marie"],
    "Strauß": ["strauss", "STRAUẞ"],
    "Bjørn Müller": ["bjorn muller", "bjoern mueller", "müller"],
    "Đorđe": ["dorde", "djordje"],
    "Iş\u0131k İnönü": ["isik inonu", "\u0131ş\u0131k"],
    "Þóra Ægisdóttir": ["thora aegis"],
    "Nguyễn": ["nguyen"],
    "Οδυσσέας": ["ΟΔΥΣ"],
    "王小明": ["小明"],
    "Who?": ["?"],
}
MISMATCHES = [("Rosa Adams", "rosa baker"), ("Rosa Adams", "saad"), ("Ana", "?"), ("Ana", "a.*z")]
SORTED_NAMES = [
    *["Ægir", "ana", "Anne-Marie", "Annika", "Đorđe", "Emil", "Emile", "Émile", "Iş\u0131k"],
    *["Łukasz", "Øystein", "Strauß", "Zoë"],
]


def test_search_ignores_spelling_variants_and_both_sort_orders_agree(page, server):
    page.goto(server.info.url)
    unsorted_names = SORTED_NAMES[::-1]
    matches = [(name, text) for name, texts in MATCHES_BY_NAME.items() for text in texts]
    script = """async ([pairs, names]) => {
        const { matchesName, compareNames } = await import("/page/names.js");
        return [pairs.filter((pair) => matchesName(...pair)), names.sort(compareNames)];
    }"""
    found, names = page.evaluate(script, [matches + MISMATCHES, unsorted_names])
    assert list(map(tuple, found)) == matches
    assert names == sorted(unsorted_names, key=compute_sort_key) == SORTED_NAMES


def test_api_sorts_alphabetically_and_the_name_input_suggests_other_spellings(
    page, server, enrolled_recognizer
):
    enrolled_recognizer.enroll("Łukasz", *render_portraits(CY))
    enrolled_recognizer.rename("Ana", "Zoë")
    enrolled_recognizer.rename("Ben", "Émile")
    assert server.list_names() == ["Émile", "Łukasz", "Zoë"]
    record_sighting(enrolled_recognizer, DEE)
    sign_in(page, server, "strangers")
    name_input = page.get_by_role("combobox", name="Name")
    name_input.fill("l")
    expect(page.get_by_role("option")).to_have_text(["Łukasz", "Émile"])
    page.get_by_role("option", name="Émile").click()
    expect(name_input).to_have_value("Émile")
    name_input.fill("lukasz")
    expect(page.get_by_role("option")).to_have_text(["Łukasz"])
    for key in "ArrowDown", "Enter":
        page.keyboard.press(key)
    expect(page.get_by_text("Adds to Łukasz")).to_be_visible()
    page.keyboard.press("Enter")
    expect_toast(page, "Named 1 visit as Łukasz")
    assert get_face_counts(enrolled_recognizer) == {"Émile": 3, "Łukasz": 4, "Zoë": 3}
