"""The conversion to neural features."""

from playwright.sync_api import expect

from tests.web.page.actions import click_button, get_face_counts, sign_in


def start_conversion(page):
    click_button(page, "Convert to neural features")
    click_button(page.get_by_role("dialog"), "Convert")


def test_conversion_button_reports_a_failure_and_then_converts(
    page, server, enrolled_recognizer, hub, tmp_path
):
    enrolled_recognizer.services.pipelines.model_files = hub.serve_tiny_networks(tmp_path)
    hub.fault = "refusal"
    sign_in(page, server)
    notice = page.get_by_role("complementary", name="Features")
    start_conversion(page)
    expect(notice.get_by_role("alert")).to_contain_text(str(hub.directory))
    hub.fault = None
    start_conversion(page)
    expect(notice).to_have_count(0)
    assert enrolled_recognizer.status().pipeline_config.features == "neural"
    assert get_face_counts(enrolled_recognizer) == {"Ana": 3, "Ben": 3}


def test_progress_of_a_running_conversion_is_shown_until_the_server_loses_it(page, server):
    status = {"state": "running", "step": "Downloading", "step_fraction": 0.25, "error": None}
    page.route("**/api/model/conversion?", lambda route: route.fulfill(json=status))
    sign_in(page, server)
    notice = page.get_by_role("complementary", name="Features")
    expect(notice.get_by_role("progressbar")).to_have_js_property("value", 0.25)
    expect(notice.get_by_role("status")).to_contain_text("Downloading")
    expect(notice.get_by_role("button")).to_have_count(0)
    page.unroute_all()
    expect(notice.get_by_role("alert")).to_contain_text("restarted")
    expect(notice.get_by_role("progressbar")).to_have_count(0)
    expect(notice.get_by_role("button")).to_be_visible()
