"""The reference page. .ci/test-python checks that it is current."""

from pathlib import Path

from vpod import VpodError


def test_it_describes_each_field_of_an_error() -> None:
    page = (Path(__file__).parents[3] / "docs/reference/python.md").read_text(encoding="utf-8")
    for name in vars(VpodError("")):
        assert f"- `{name}: str`<br>The " in page
