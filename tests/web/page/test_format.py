def test_sentence_is_capitalized_unless_it_starts_with_a_url_or_a_key(page, server):
    page.goto(server.info.url)
    sentences = page.evaluate(
        "async (messages) => messages.map((await import('./page/format.js')).formatSentence)",
        ["it failed", "rtsp://cam: it failed", "apprise=x is invalid"],
    )
    assert sentences == ["It failed.", "rtsp://cam: it failed.", "apprise=x is invalid."]
