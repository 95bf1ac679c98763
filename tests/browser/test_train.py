"""The Train tab and the controls above it."""

import re
from urllib.parse import urlencode
from xml.etree import ElementTree

import pandas as pd
import pytest
from playwright.sync_api import expect

import lanes
from tests.browser.conftest import TIMEOUT_MS, TINY

QUICK = "data=sine&width=8&lr=0.01&samples=600&epochs=12&seeds=2"
ENDLESS = "data=sine&width=8&lr=0.001&samples=600&epochs=10000&patience=0&seeds=2&pace=3"
# What a card has painted, as a hash of its canvases.
PAINT = """(card) => {
  const canvases = (node) => node.localName == "canvas" ? [node]
    : [...node.children, ...(node.shadowRoot?.children ?? [])].flatMap(canvases)
  let hash = 0
  for (const c of canvases(card).map((one) => one.toDataURL()).join()) hash = hash * 31 + c.charCodeAt(0) | 0
  return hash
}"""


def painted(visitor, *titles):
    return [visitor.card(title).evaluate(PAINT) for title in titles]


def await_repaint(visitor, titles, before):
    for _ in range(TIMEOUT_MS // 200):
        if all(now != then for now, then in zip(painted(visitor, *titles), before, strict=True)):
            return
        visitor.page.wait_for_timeout(200)
    pytest.fail(f"{titles} were not all painted anew")


def loss_figure(visitor):
    return visitor.page.get_by_label(re.compile("^Test loss"))


def test_change_an_activation_pause_and_switch_a_lane_off(visitor):
    page, cards = visitor.open(ENDLESS).page, ("Loss", "Error map", "Contributions", "Network")
    expect(page.get_by_role("status")).to_contain_text("fused engine on cpu")
    expect(visitor.card("Network")).to_contain_text("73 parameters")
    for part in (visitor.button("Pause"), *map(visitor.card, cards)):
        expect(part).to_be_in_viewport(ratio=1)

    page.get_by_label("Activation 1", exact=True).select_option("Tanh")
    lane = page.get_by_role("switch", name="Lane Tanh")
    expect(lane).to_be_checked()
    await_repaint(visitor, cards, painted(visitor, *cards))

    visitor.button("Pause").click()
    expect(page.get_by_role("status")).to_contain_text("Paused")
    visitor.settle()
    epoch = int(page.get_by_label("Epoch shown").inner_text())
    visitor.button("Step").click()
    expect(page.get_by_label("Epoch shown")).to_have_text(str(epoch + 1))
    visitor.settle()

    loss, maps = loss_figure(visitor).inner_text(), painted(visitor, *cards[1:])
    lane.click()
    expect(lane).not_to_be_checked()
    expect(loss_figure(visitor)).not_to_have_text(loss)
    await_repaint(visitor, cards[1:], maps)
    lane.press("Space")
    expect(loss_figure(visitor)).to_have_text(loss)

    page.get_by_role("slider", name="Epoch").press("Home")
    expect(page.get_by_label("Epoch shown")).to_have_text("0")
    expect(page).to_have_url(re.compile("model=Tanh-Sine.*epoch=0"))


def test_lanes_are_edited_and_back_undoes_it(visitor):
    page = visitor.open(f"tab=discover&{QUICK}").page
    visitor.button("Edit lanes").click()
    text = page.get_by_label("Network as text")
    visitor.button("Add a lane to module 1").click()
    visitor.choose("Activation of lane 3, layer 2", "GELU")
    expect(page).to_have_url(re.compile("GELU"))
    visitor.fill("Width of lane 1", "2")
    expect(page).to_have_url(re.compile("ReLU:2"))
    for move, units in (page.go_back, 4), (page.go_forward, 2):
        move()
        expect(text).to_have_value(f"[ReLU:{units} > ReLU:{units} | Sine:4 > Sine:4 | Tanh:4 > GELU:4]")

    visitor.fill("Network as text", "[ReLU:4 | Sign:2]")  # a refused network stays, to be mended
    expect(visitor.message).to_contain_text("Unknown activation 'Sign'")
    expect(text).to_have_attribute("aria-invalid", "true")
    expect(text).to_have_value("[ReLU:4 | Sign:2]")
    visitor.fill("Network as text", "[relu:4|sine:4]")
    expect(text).to_have_value("[ReLU:4 | Sine:4]")

    page.get_by_label("Width of lane 1").fill("6")  # typing replaces the next field's number
    page.get_by_label("Width of lane 2").select_text()
    expect(page).to_have_url(re.compile("ReLU:6"))  # the answer to the first edit has come
    for key in ("8", "Tab", "Tab"):  # on to the lane's own units, which that edit changes
        page.keyboard.press(key)
    expect(page).to_have_url(re.compile("Sine:8"))
    page.keyboard.type("3\n")
    expect(text).to_have_value("[ReLU:6 | Sine:3]")

    visitor.fill("Network as text", "[ReLU:8>ReLU:2+Sine:2>ReLU:2]")  # a lane keeps its taper at any width
    expect(page.get_by_label("Width of lane 1")).to_have_value("8")
    for width in ("1", "16"):
        visitor.fill("Width of lane 1", width)
    expect(text).to_have_value("[ReLU:16 > ReLU:4+Sine:4 > ReLU:4]")


def test_a_damaged_link_gives_a_message_and_a_usable_page(visitor):
    page = visitor.open(f"tab=discover&{QUICK}&model=<i>x</i>&seeds=9999&run=%FF&off=x").finished().page
    expect(visitor.message).to_contain_text("Unknown activation '<i>x</i>'")
    width = page.get_by_label("Width", exact=True)
    before = width.input_value()
    visitor.fill("Width", "5000")
    expect(visitor.message).to_contain_text("this server allows 1,024")
    expect(width).to_have_value(before)
    visitor.fill("Width", "16")
    visitor.choose("Layout", "T")
    expect(width).to_have_value("15")
    expect(visitor.message).to_be_hidden()


def test_downloads(visitor):
    page = visitor.open(QUICK).finished().page
    expected = lanes.train("sine", width=8, lr=0.01, samples=600, epochs=12, seeds=2)
    table = pd.read_csv(visitor.download("Loss", "Data as CSV"))
    assert table["validation_curve"].values == pytest.approx(expected.runs["validation_curve"].values.ravel())
    svg = ElementTree.parse(visitor.download("Loss", "Figure as SVG")).getroot()
    assert "epoch" in [text.text for text in svg.findall(".//{*}text")]
    assert len(svg.findall(".//{*}path")) > 10 and not svg.findall(".//{*}image")
    visitor.choose("Run shown", "1")
    expect(page.get_by_label("Test loss, seed 1")).to_have_text(f"{expected.runs['test_loss'].values[1]:.3g}")
    page.get_by_label("Download the run").click()
    assert (
        lanes.load_model(visitor.saved("Model shown (safetensors)")).vector() == expected.weights[1]
    ).all()


def test_pointing_at_an_edge_gives_its_weight(visitor):
    options = {"width": 1, "depth": 1, "epochs": 2, "seeds": 1}
    page = visitor.open(urlencode({"data": "sin(x)", "model": "Tanh(B)", **options})).page
    visitor.finished()
    box = page.locator(".stage").bounding_box()
    for height in range(-8, 9, 2):  # the one edge into the one unit runs near the middle
        page.mouse.move(box["x"] + 60, box["y"] + box["height"] / 2 + height)
        if page.locator(".zoom").is_visible():
            break
    weight = lanes.train("sin(x)", "Tanh(B)", **options).model().block(0, 0).weight.item()
    expect(page.locator(".zoom")).to_contain_text(f"Weight {weight:.3g}")


def test_derived_inputs_and_a_weight_changed_by_hand(visitor):
    page = visitor.open("data=multiplication&model=[Identity:1]&samples=200&epochs=3&seeds=1").page
    visitor.button("products").click()
    expect(visitor.card("Network")).to_contain_text("6 parameters")
    visitor.settle()
    before = page.get_by_label("Test loss, seed 0").inner_text()
    visitor.button("Edit weights").click()
    page.get_by_label("Weight to").select_option(index=0)
    page.get_by_label("Weight from").select_option(label="x1·x2")
    visitor.fill("Weight", "100")
    expect(page).to_have_url(re.compile(r"edits=0:\d:2:100"))
    expect(page.get_by_label("Test loss, seed 0")).not_to_have_text(before)
    visitor.settle()
    visitor.button("Undo edits").click()
    expect(page.get_by_label("Test loss, seed 0")).to_have_text(before)


def test_lanes_fade_in_the_diagram(visitor):
    visitor.open("tab=train&width=8&seeds=1&epochs=40&samples=300&lane_loss=fade&epoch=8")
    names = visitor.page.get_by_role("switch").locator("b")
    expect(names.and_(visitor.page.locator("[data-fade=' · 43 %']"))).to_have_count(1)  # 3 steps of 7
    visitor.button("Back to best").click()
    expect(names.and_(visitor.page.locator("[data-fade=' · gone']"))).to_have_count(1)


def test_an_activation_is_typed_with_its_mistakes_marked(visitor):
    page = visitor.open(TINY).page
    dialog = page.get_by_role("dialog", name="Your own activation")
    curve = dialog.locator("path.value").last
    visitor.choose("Activation 1", "Your own…")
    example = curve.get_attribute("d")
    page.keyboard.type("S = z + sni(z)")
    expect(dialog.locator("mark")).to_have_text("sni")
    visitor.fill("Definition", "Snake = z/(z - 2)")
    expect(dialog).to_contain_text("at z = 2")
    expect(dialog.locator("path.fault")).to_be_attached()
    dialog.get_by_label("Definition").fill("Snake = z + sin(a*z)^2/a, a = 2")
    expect(dialog).to_contain_text("Each unit learns its own a")
    assert curve.get_attribute("d") != example
    visitor.button("Use it").click()
    expect(page.get_by_role("switch", name="Lane Snake")).to_be_visible()
    expect(page).to_have_url(re.compile("define=Snake"))

    visitor.button("Edit lanes").click()
    visitor.choose("Activation of lane 2, layer 1", "Your own…")
    visitor.fill("Definition", "Soft = z/(1 + abs(z))")
    expect(page.get_by_label("Network as text")).to_have_value("[Snake:2 > Snake:2 | Soft:2 > Sine:2]")
