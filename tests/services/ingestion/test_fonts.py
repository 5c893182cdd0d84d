from stream_pca.services.ingestion.fonts import select_font


def test_characters_without_a_glyph_are_transliterated():
    assert select_font("Zoë 李明", fallback_paths=[])[1] == "Zoë LiMing"


def test_a_fallback_font_that_covers_the_text_is_used(tmp_path):
    default_path, text = select_font("Łukasz", fallback_paths=[])
    assert text == "Łukasz"
    covering_path = default_path.with_name("STIXGeneral.ttf")
    candidates = [tmp_path / "absent.ttf", default_path, covering_path]
    assert select_font("の", candidates) == (covering_path, "の")
