from playwright.sync_api import expect

import lanes

CHEAP = "tab=discover&width=4&seeds=1&epochs=1&discover.seconds=120"


def test_discover_typesets_a_formula_and_maps_its_error(visitor):
    page = visitor.open(f"{CHEAP}&data=max-of-sines&samples=600").page
    expect(visitor.card("Formula")).to_contain_text("Press Discover")
    expect(visitor.button("Download model")).to_be_disabled()
    visitor.button("Discover").click()
    expect(visitor.card("Formula")).to_contain_text("Max(sin(x1), sin(x2))")
    expect(visitor.card("Formula")).to_contain_text("Exact")
    expect(page.locator("math")).to_have_text("y=max(sin(x1),sin(x2))")
    letter, index = (page.locator("math msub > *").nth(k).bounding_box() for k in (0, 1))
    assert index["y"] + index["height"] > letter["y"] + letter["height"]  # the browser set a subscript
    for title in ("Error of the formula", "Trade-off"):
        expect(visitor.card(title).locator("canvas").first).to_be_visible()
    choices = visitor.card("Shorter and longer")
    expect(choices.get_by_role("button", pressed=True)).to_contain_text("Max(sin(x1), sin(x2))")
    expect(visitor.card("Over the data")).to_contain_text("Max(sin(x1), sin(x2))")
    constant = choices.get_by_role("group", name="Formulas by size").get_by_role("button").first
    constant.click()
    expect(constant).to_have_attribute("aria-pressed", "true")
    expect(visitor.card("Over the data")).not_to_contain_text("Max")
    expect(visitor.card("Over the data").locator("canvas").first).to_be_visible()
    assert "Max(sin(x1), sin(x2))" in visitor.download("Trade-off", "Data as CSV").read_text()
    with page.expect_download() as download:
        visitor.button("Download model").click()
    assert abs(lanes.load_model(download.value.path()).predict([[100, 200]])[0] + 0.5063656411) < 1e-9

    page.get_by_label("Data set", exact=True).select_option("xor")
    expect(visitor.card("Formula")).to_contain_text("needs a numeric target")
    expect(visitor.button("Discover")).to_be_disabled()


def test_a_long_search_shows_progress_and_can_be_ended(visitor):
    page = visitor.open(f"{CHEAP}&data=y%3Dtanh(9*sin(x1*x2))*cos(x2^3)/(2%2Bsin(5*x1))&samples=600").page
    visitor.button("Discover").click()
    expect(page.get_by_text("networks fitted")).to_be_visible()
    visitor.button("Take the best so far").click()
    expect(visitor.card("Formula")).to_contain_text("cut short")
    expect(visitor.button("Discover")).to_be_enabled()
