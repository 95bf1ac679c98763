"""The page without a mouse."""

import re

from playwright.sync_api import expect

QUICK = "data=sine&width=8&samples=300&epochs=6&seeds=2"
FOCUSED = """() => {
  let el = document.activeElement
  while (el.shadowRoot?.activeElement) el = el.shadowRoot.activeElement
  el.reached = true
  return el === document.body ? null : el.getAttribute("aria-label") ?? el.textContent.trim()
}"""
# Playwright's selectors see into shadow roots, so this is given every control of the page.
MISSED = """(controls) => controls
  .filter((el) => !el.reached && !el.disabled && el.checkVisibility({visibilityProperty: true}))
  .map((el) => el.outerHTML.slice(0, 120))"""
CONTROLS = "button, select, input, summary, textarea, a[href]"


def tab_to(page, name, key="Tab"):
    trail = []
    while (focused := page.evaluate(FOCUSED)) != name:
        trail.append(focused)
        assert len(trail) < 200, f"Tab never reaches {name}, but {trail[-20:]}"
        page.keyboard.press(key)


def test_tab_reaches_every_control_of_every_view(visitor):
    page = visitor.open(QUICK).page
    # Past the last control the focus would go to the browser, which hands it back in its own time.
    page.evaluate(
        "document.body.append(Object.assign(document.createElement('button'), {textContent: 'End'}))"
    )
    for tab in page.get_by_role("tab").all():
        title = tab.inner_text()
        page.get_by_role("tab").first.focus()
        tab_to(page, title)
        page.keyboard.press("Enter")
        expect(tab).to_have_attribute("aria-selected", "true")
        visitor.settle()
        tab_to(page, "End")
        assert page.locator(CONTROLS).evaluate_all(MISSED) == [], title


def test_keys_scrub_switch_a_lane_edit_and_download(visitor):
    page, press = visitor.open(QUICK).page, visitor.page.keyboard.press
    expect(page.get_by_role("status")).to_contain_text("Finished")
    visitor.settle()
    tab_to(page, "Epoch")
    for key in ("Home", "ArrowRight"):
        press(key)
    expect(page.get_by_label("Epoch shown")).to_have_text("1")

    tab_to(page, "Lane Sine")
    press("Space")
    expect(page).to_have_url(re.compile("off=1"))
    visitor.settle()
    assert page.evaluate(FOCUSED) == "Lane Sine", "drawing must leave the focus where it is"

    tab_to(page, "Download", "Shift+Tab")
    press("Enter")
    tab_to(page, "Data as CSV")
    with page.expect_download() as started:
        press("Enter")
    assert started.value.suggested_filename == "network.csv"

    tab_to(page, "Edit lanes", "Shift+Tab")
    press("Enter")
    tab_to(page, "Add a lane to module 1")
    press("Enter")
    expect(page.get_by_role("switch")).to_have_count(3)
    press("Escape")
    assert page.evaluate(FOCUSED) == "Edit lanes"
