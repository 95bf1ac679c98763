from playwright.sync_api import expect

import lanes

STAGES = ("Stages", "Trained", "Deleted", "Refitted", "Fine-tuned", "Control")


def test_lane_loss_then_two_cuts_undo_and_download(visitor):
    page = visitor.open("tab=eliminate&model=ReLU-Sine-Tanh(T)&width=6&seeds=2&epochs=4&samples=300").page
    expect(page.get_by_text("Press Eliminate.")).to_be_visible()
    expect(visitor.card("Lane shares")).to_be_hidden()
    page.get_by_label("Lane-Loss", exact=True).select_option(label="variance")
    for title in ("Lane shares", "Chosen", "Units and lanes"):
        expect(visitor.card(title).locator("canvas").first).to_be_visible()
    visitor.settle()
    expect(visitor.button("Undo")).to_be_disabled()

    for lane in ("Sine", "Tanh"):
        visitor.button(lane).click()
    visitor.button("Eliminate").click()
    first = page.get_by_text("cut to Sine, Tanh: 29 of 43 parameters")
    expect(first).to_be_visible()
    for title in STAGES:
        expect(visitor.card(title).locator("canvas").first).to_be_visible()
    assert "fine-tuned" in visitor.download("Stages", "Data as CSV").read_text()

    visitor.button("Eliminate").click()
    expect(page.get_by_text("15 of 29 parameters")).to_be_visible()
    expect(visitor.button("Eliminate")).to_be_disabled()
    visitor.button("Undo").click()
    expect(first).to_be_visible()
    with page.expect_download() as download:
        visitor.button("Download model").click()
    assert lanes.load_model(download.value.path()).network.lane_names == ("Sine", "Tanh")

    page.get_by_label("Lane-Loss", exact=True).select_option(label="off")  # another run: the cut goes
    expect(visitor.card("Stages")).to_be_hidden()
    expect(visitor.button("ReLU")).to_be_visible()


def test_lanes_fade_in_the_diagram(regular):
    visitor = regular.follow("tab=train&width=8&seeds=1&epochs=40&samples=300&lane_loss=fade&epoch=8")
    names = visitor.page.get_by_role("switch").locator("b")
    expect(names.and_(visitor.page.locator("[data-fade=' · 43 %']"))).to_have_count(1)  # 3 steps of 7
    visitor.button("Back to best").click()
    expect(names.and_(visitor.page.locator("[data-fade=' · gone']"))).to_have_count(1)
