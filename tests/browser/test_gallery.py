"""Every link of the Gallery, one after the other, in a slow browser."""

import re

from playwright.sync_api import expect

from lanes.explorer.tabs.gallery.tab import GALLERY
from tests.browser.conftest import LONG_MS

# The first time that the Discover tab is built, this holds it up for longer than any timeout of the page.
STALL = """() => {
  const view = Bokeh.require("models/layouts/layout_dom").LayoutDOMView.prototype
  const build = view.lazy_initialize
  view.lazy_initialize = async function () {
    if (this.model.label === "Take the best so far")
      await new Promise((resolve) => setTimeout(resolve, window.stalled = 5500))
    return build.call(this)
  }
}"""
# This reads Bokeh's models, since a search of the whole page would take most of a throttled browser's time.
DRAWN = """([notice, title]) => {
  const models = [...Bokeh.documents[0].all_models]
  const shell = models.find((each) => "outdated" in each)
  const cards = models.filter((each) => "plot_title" in each)
  for (const card of cards) card.in_view = true  // or those below the small window wait for the run's end
  const filled = !title || cards.some((card) => card.title === title && card.formats.length)
  return shell.message[1] === notice && !shell.outdated && filled
}"""
# These cards wait for a button, or for long work on the server. So another stands in, or none.
_STAND_INS = {"Stages": "Units and lanes", "Trade-off": "", "C: Sine(B)": "", "B: ReLU(B)": ""}


def test_the_whole_gallery_opens_with_the_processor_throttled_fourfold(visit, server):
    """The fixture fails it for any error in the console."""
    page = visit(server, (1000, 400)).open("tab=gallery&pace=1").page  # which spares the server
    page.evaluate(STALL)
    links = {link.get_attribute("href")[1:]: link for link in page.locator("main a").element_handles()}
    throttle = page.context.new_cdp_session(page)
    throttle.send("Emulation.setCPUThrottlingRate", {"rate": 4})
    page.evaluate("scrollTo(0, 500)")
    for exhibit in (one for some in GALLERY.values() for one in some):
        links[exhibit["query"]].dispatch_event("click")
        card = _STAND_INS.get(exhibit["card"], exhibit["card"])
        page.wait_for_function(DRAWN, arg=[exhibit["notice"], card], polling=200, timeout=LONG_MS)
    throttle.send("Emulation.setCPUThrottlingRate", {"rate": 1})
    assert page.evaluate("[window.stalled > 0, scrollY]") == [True, 0]


def test_a_link_opens_at_the_controls_and_back_returns_to_its_place(visitor):
    page = visitor.open("tab=gallery&seed=3").page
    link = page.get_by_role("link", name="Two units part gently")
    link.click()
    expect(page).to_have_url(re.compile("tab=theory"))
    expect(visitor.button("Simulate")).to_be_in_viewport()
    page.go_back()
    expect(link).to_be_in_viewport()
