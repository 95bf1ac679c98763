"""The page on a phone, without a mouse, and for those who use assistive technology."""

import re

from axe_playwright_python.base import AXE_SCRIPT
from playwright.sync_api import expect

from tests.browser.conftest import TINY

QUICK = f"{TINY}&pin1.model=Tanh(B)&pin1.width=4&pin1.epochs=1&compare.family=B&landscape.resolution=15"
PHONE = {"size": (390, 844), "is_mobile": True, "has_touch": True}
DRAWERS = ("Choose data by picture", "Edit lanes", "More")
CONTROLS = "button, select, input:not([type=file]), summary, textarea, a[href]"
# Playwright's selectors see into shadow roots, so these are given every control of the page.
AWKWARD = """(controls) => controls
  .filter((el) => el.checkVisibility({visibilityProperty: true}))
  .filter((el) => el.type !== "checkbox" && !el.closest(".table, #end"))
  .map((el) => [el, el.getBoundingClientRect()])
  .filter(([el, box]) => el.tabIndex < 0 || box.height < 30 || box.left < 0 || box.right > innerWidth)
  .map(([el]) => el.outerHTML.slice(0, 120))"""
SIDEWAYS = "(el) => el.scrollWidth - el.clientWidth"
MISSED = """(controls) => controls
  .filter((el) => !el.reached && !el.disabled && el.checkVisibility({visibilityProperty: true}))
  .map((el) => el.outerHTML.slice(0, 120))"""
FOCUSED = """() => {
  let el = document.activeElement
  while (el.shadowRoot?.activeElement) el = el.shadowRoot.activeElement
  el.reached = true
  return el === document.body ? null : el.getAttribute("aria-label") ?? el.textContent.trim()
}"""
# Past the last control the focus would go to the browser, so a button after the page takes it, and keeps it.
TRACK_FOCUS = """() => {
  const end = Object.assign(document.createElement("button"), {textContent: "End", id: "end"})
  document.body.append(end)
  end.onkeydown = (event) => event.preventDefault()
  addEventListener("keyup", (event) => { event.composedPath()[0].reached = true }, true)
}"""
# Axe judges nothing that is hidden, but would spend most of its time on listing the hidden tabs' elements.
SERIOUS = """async (context) => {
  const hidden = [...Bokeh.index.all_views()].filter((view) => view.el && view.model.visible === false)
  for (const {el} of hidden) Object.defineProperty(el, "shadowRoot", {value: null, configurable: true})
  const {violations} = await axe.run(context, {resultTypes: ["violations"], selectors: false})
  for (const {el} of hidden) delete el.shadowRoot
  return violations.filter(({impact}) => ["serious", "critical"].includes(impact))
    .flatMap(({id, nodes}) => nodes.slice(0, 3).map(({html}) => `${id}: ${html.slice(0, 140)}`))
}"""


def tab_to(page, name, key="Tab"):
    trail = []
    while (focused := page.evaluate(FOCUSED)) != name:
        trail.append(focused)
        assert len(trail) < 200, f"Tab never reaches {name}, but {trail[-20:]}"
        page.keyboard.press(key)


def test_every_tab_fits_a_phone_and_the_keyboard_and_axe_finds_nothing_serious(visit, server):
    visitor = visit(server, **PHONE).open(QUICK).finished()
    page = visitor.page
    page.evaluate(AXE_SCRIPT)
    page.evaluate(TRACK_FOCUS)
    controls, body = page.locator(CONTROLS), page.locator("main").first

    def check(name, part):
        visitor.settle()
        expect(page.locator(".page.outdated")).to_have_count(0)
        assert page.evaluate("[innerWidth, document.documentElement.scrollWidth]") == [390, 390], name
        assert controls.evaluate_all(AWKWARD) == [], name
        assert part.evaluate(SERIOUS) == [], name

    assert visitor.card("Network").bounding_box()["y"] < 844 / 3
    page.get_by_label("Download the run").tap()
    check("the frame", page.locator("html"))
    page.get_by_label("Download the run").tap()
    visitor.button("Settings").tap()
    for name in DRAWERS:
        visitor.button(name).tap()
        check(name, visitor.card("Training"))
    visitor.button(DRAWERS[-1]).tap()

    def press_tab_to_the_end():
        while page.evaluate("document.activeElement.id") != "end":
            for _ in range(10):
                page.keyboard.press("Tab")
        assert controls.evaluate_all(MISSED) == []

    first, *others = page.get_by_role("tab").element_handles()
    first.press("Enter")
    press_tab_to_the_end()
    for tab in others:
        tab.press("Enter")
        page.wait_for_function("(tab) => tab.ariaSelected === 'true'", arg=tab)
        check(title := tab.inner_text(), body)
        if title == "Pins":
            assert visitor.card("Pinned runs").locator(".table[tabindex]").evaluate(SIDEWAYS) == 0
        if title == "Compare":  # with Train, it has every kind of control that could trap the focus
            press_tab_to_the_end()

    visitor.tab("Train")
    page.get_by_text("Seeds", exact=True).first.tap()  # what a mouse would find by hovering
    expect(page.get_by_text("Runs from different random weights")).to_be_visible()
    visitor.button("Choose data by picture").tap()
    visitor.button("max").tap()
    expect(page).to_have_url(re.compile("data=max"))
    visitor.button("Choose data by picture").tap()
    visitor.finished()
    page.get_by_role("switch", name="Lane ReLU").tap(position={"x": 20, "y": 8})
    expect(page.get_by_label("Test loss, seed 0, 1 off")).to_be_visible()
    stage = page.locator(".stage").bounding_box()
    page.locator(".stage").tap(
        position={"x": stage["width"] - 30, "y": stage["height"] / 2 - 6}
    )  # the output
    expect(page.locator(".zoom")).to_be_visible()
    visitor.card("Network").get_by_role("heading").tap()
    assert not page.locator(".zoom").is_visible()
    plot = visitor.card("Error map").locator(".bk-events")
    assert "pan-y" in plot.evaluate("(el) => getComputedStyle(el).touchAction")


def test_keys_scrub_switch_a_lane_edit_and_download(visitor):
    page, press = visitor.open(f"{TINY}&epochs=3").finished().page, visitor.page.keyboard.press
    visitor.button("Reseed").focus()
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
