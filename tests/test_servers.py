import pytest

from tests.servers import wait_until


def test_wait_until_returns_the_first_truthy_value():
    assert wait_until(iter([0, None, "ready", "later"]).__next__) == "ready"


@pytest.mark.parametrize(
    ("description", "expected"), [(None, "lambda: rows[1:]"), ("a second row", "a second row")]
)
def test_wait_until_reports_the_condition_and_the_last_value(description, expected):
    rows = ["first"]
    with pytest.raises(AssertionError) as caught:
        wait_until(lambda: rows[1:], timeout_s=0, description=description)
    assert expected in str(caught.value)
    assert str(caught.value).endswith("last value: []")
