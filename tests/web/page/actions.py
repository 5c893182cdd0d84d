"""Browser actions and assertions that the tests of several views share."""

from playwright.sync_api import expect

from tests.web.harness import TOKEN

PHONE_VIEWPORT = {"width": 360, "height": 740}


def open_view(page, view):
    navigation = page.get_by_role("navigation")
    expect(navigation).to_be_visible()
    link = navigation.get_by_role("link", name=view)
    if not link.is_visible():
        click_button(navigation, "More")
    link.click()
    expect(page.get_by_role("heading", level=1)).to_have_text(view)


def sign_in(page, server, route="live", role=None):
    """Open `route` with the primary token, or with a new token that has `role`."""
    token = TOKEN
    if role:
        response = server.post_json("/api/tokens", name=role, role=role)
        token = response.raise_for_status().json()["token"]
    page.goto(f"{server.info.url}/page/logo.svg")
    page.evaluate("key => localStorage.setItem('stream-pca.session', key)", server.sign_in(token))
    page.goto(f"{server.info.url}/#/{route}")


def click_button(container, label):
    container.get_by_role("button", name=label, exact=True).click()


def expect_toast(page, text):
    expect(page.locator("#toasts")).to_contain_text(text)


def get_face_counts(recognizer):
    return {person.name: person.faces for person in recognizer.people()}


def create_file_payload(name, content):
    return {"name": name, "mimeType": "image/jpeg", "buffer": content}


def is_text_clipped(locator):
    """Return whether the element or an ancestor has content that overflows horizontally."""
    return locator.evaluate(
        """(element) => {
            for (; element; element = element.parentElement)
                if (element.scrollWidth > element.clientWidth + 1) return true;
            return false;
        }"""
    )
