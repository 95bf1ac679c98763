"""The page on a phone, and for those who use assistive technology."""

import re

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

QUICK = "data=sine&width=8&samples=300&epochs=6&seeds=2&pin1.model=Tanh(B)&pin1.width=4&pin1.epochs=1"
PHONE = {"size": (390, 844), "is_mobile": True, "has_touch": True}
CONTROLS = "button, select, input:not([type=checkbox], [type=file]), summary"
TOO_SMALL = """(controls) => controls
  .filter((el) => el.checkVisibility({visibilityProperty: true}) && !el.closest("td, th"))
  .filter((el) => el.getBoundingClientRect().height < 30 || el.getBoundingClientRect().right > innerWidth)
  .map((el) => el.outerHTML.slice(0, 120))"""


def titles(page):
    found = page.get_by_role("tab").all_inner_texts()
    assert len(found) == 10
    return found


def test_on_a_phone_no_tab_scrolls_sideways_and_controls_fit_a_thumb(visit, server):
    visitor = visit(server, **PHONE).open(QUICK)
    page = visitor.page
    for title in titles(page):
        page.get_by_role("tab", name=title, exact=True).tap()
        page.get_by_role("tab", name=title, exact=True, selected=True).wait_for()
        visitor.settle()
        assert page.evaluate("[innerWidth, document.documentElement.scrollWidth]") == [390, 390], title
        assert page.locator(CONTROLS).evaluate_all(TOO_SMALL) == [], title


def test_a_finger_changes_data_and_activation_trains_and_switches_a_lane_off(visit, server):
    visitor = visit(server, **PHONE).open(QUICK)
    page = visitor.page
    visitor.button("Choose data by picture").tap()
    visitor.button("max").tap()
    expect(page.get_by_label("Data set", exact=True)).to_have_value("max")
    visitor.button("Choose data by picture").tap()
    page.get_by_label("Activation 2").select_option("Tanh")
    expect(page.get_by_role("switch", name="Lane Tanh")).to_be_visible()
    visitor.button("Reset").tap()
    expect(page.get_by_label("Epoch shown")).to_have_text("0")
    visitor.button("Play").tap()
    expect(page.get_by_role("status")).to_contain_text("Finished")
    visitor.settle()
    whole = float(page.get_by_label("Test loss, seed 0").inner_text())
    page.get_by_role("switch", name="Lane ReLU").tap(position={"x": 20, "y": 8})
    expect(page).to_have_url(re.compile("off=0"))
    assert float(page.get_by_label("Test loss, seed 0, 1 off").inner_text()) > 10 * whole

    page.get_by_text("Seeds", exact=True).tap()  # what a mouse would find by hovering
    expect(page.get_by_text("Runs from different random weights")).to_be_visible()
    plot = visitor.card("Error map").locator(".bk-events")
    assert "pan-y" in plot.evaluate("(el) => getComputedStyle(el).touchAction")


@pytest.mark.parametrize(
    "drawers", [[], ["Choose data by picture", "Edit lanes", "More"]], ids=["tabs", "drawers"]
)
def test_axe_finds_nothing_serious(visitor, drawers):
    """The fixture also fails the walk for any error in the console."""
    page, faults = visitor.open(QUICK).page, []
    for name in drawers or titles(page):
        visitor.button(name).click() if drawers else visitor.tab(name)
        visitor.settle()
        expect(page.locator(".page.outdated")).to_have_count(0)
        for found in Axe().run(page).response["violations"]:
            if found["impact"] in ("serious", "critical"):
                faults += [(name, found["id"], node["html"][:140]) for node in found["nodes"][:3]]
    assert faults == [], "\n".join(map(str, faults))
