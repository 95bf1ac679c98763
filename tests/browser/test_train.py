"""The main view in Chromium, under `panel serve` and under Voilà."""

import re
import time
from pathlib import Path
from urllib.parse import urlencode
from xml.etree import ElementTree

import pandas as pd
import psutil
import pytest
from playwright.sync_api import expect

import lanes
from lanes.bench.browser import serve

QUICK = "data=sine&width=8&lr=0.01&samples=600&epochs=12&seeds=2"
ENDLESS = "data=sine&width=8&lr=0.001&samples=600&epochs=10000&patience=0&seeds=2&pace=10"
# What a card has painted, as a hash of its canvases.
PAINT = """(card) => {
  const canvases = (node) => node.localName == "canvas" ? [node]
    : [...node.children, ...(node.shadowRoot?.children ?? [])].flatMap(canvases)
  let hash = 0
  for (const c of canvases(card).map((one) => one.toDataURL()).join()) hash = hash * 31 + c.charCodeAt(0) | 0
  return hash
}"""


@pytest.fixture(scope="module")
def voila(browser):
    command = [str(Path(__file__).parents[2] / "app/demo.py"), "--no-browser", "--port={port}"]
    with serve(command, environment={"OMP_NUM_THREADS": "1"}) as running:
        yield running


def painted(visitor, *titles):
    return [visitor.card(title).evaluate(PAINT) for title in titles]


def await_repaint(visitor, titles, before):
    for _ in range(600):
        if all(now != then for now, then in zip(painted(visitor, *titles), before, strict=True)):
            return
        visitor.page.wait_for_timeout(200)
    pytest.fail(f"{titles} were not all painted anew")


def loss_figure(visitor):
    return visitor.page.get_by_label(re.compile("^Test loss"))


def fill(visitor, label, text):
    field = visitor.page.get_by_label(label, exact=True)
    field.fill(text)
    field.press("Enter")


def test_change_an_activation_pause_and_switch_a_lane_off(visitor):
    page, cards = visitor.open(ENDLESS).page, ("Loss", "Error map", "Contributions", "Network")
    expect(page.get_by_role("status")).to_contain_text("fused engine on cpu")
    expect(visitor.card("Network")).to_contain_text("73 parameters")
    for part in (visitor.button("Pause"), *map(visitor.card, cards)):
        expect(part).to_be_in_viewport(ratio=1)

    page.get_by_label("Activation 1").select_option("Tanh")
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


@pytest.mark.parametrize("host", ["server", "voila"])
def test_train_edit_a_lane_eliminate_and_restore_from_the_link(request, visit, host):
    visitor = visit(request.getfixturevalue(host)).open(QUICK)
    page = visitor.page
    expect(page.get_by_role("status")).to_contain_text("Finished")
    visitor.button("Edit lanes").click()
    visitor.button("Add a lane to module 1").click()
    expect(page.get_by_role("switch")).to_have_count(3)
    page.get_by_label("Activation of lane 3, layer 2").select_option("GELU")
    fill(visitor, "Width of lane 1", "2")
    model = "[ReLU:2 > ReLU:2 | Sine:4 > Sine:4 | Tanh:4 > GELU:4]"
    expect(page.get_by_label("Network as text")).to_have_value(model)
    visitor.button("Edit lanes").click()
    page.get_by_label("Run shown").select_option("1")
    expected = lanes.train("sine", model, lr=0.01, samples=600, epochs=12, seeds=[1]).runs["test_loss"].item()
    expect(page.get_by_label("Test loss, seed 1")).to_have_text(f"{expected:.3g}")

    page.get_by_role("switch", name="Lane Sine").click()
    loss = page.get_by_label("Test loss, seed 1, 1 off").inner_text()
    expect(page).to_have_url(re.compile("off=1"))
    link = page.url

    visitor.tab("Eliminate")
    visitor.button("Eliminate").click()
    expect(visitor.button("Undo")).to_be_enabled()
    expect(visitor.message).to_be_hidden()

    page.goto(link)
    expect(page.get_by_role("status")).to_contain_text("Finished")
    expect(page.get_by_label("Test loss, seed 1, 1 off")).to_have_text(loss)
    expect(page.get_by_role("switch", name="Lane Sine")).not_to_be_checked()

    if host == "voila":  # its scripts and styles come another way, so every tab must be seen to load
        for title in page.get_by_role("tab").all_inner_texts():
            visitor.tab(title)
            visitor.settle()
            expect(visitor.message).to_be_hidden()
        visitor.tab("Train")
        assert "weight" in pd.read_csv(visitor.download("Network", "Data as CSV"))
        assert ElementTree.parse(visitor.download("Loss", "Figure as SVG")).findall(".//{*}path")
        visitor.tab("Data")
        rows = "\n".join(f"{x},{x * x}" for x in range(50))
        file = {"name": "squares.csv", "mimeType": "text/csv", "buffer": f"x,y\n{rows}".encode()}
        visitor.card("Your table").locator("input[type=file]").set_input_files(file)
        visitor.button("Train on this table").click()
        expect(page).to_have_url(re.compile("upload=squares.csv"))
        kernels = request.getfixturevalue(host).process.children()  # its own, and the one kept ready
        page.goto("about:blank")
        deadline = time.monotonic() + 120
        while len(kernels := psutil.wait_procs(kernels, timeout=1)[1]) > 1:
            assert time.monotonic() < deadline, "a closed tab's kernel lives on"


def test_a_damaged_link_gives_a_message_and_a_usable_page(visitor):
    page = visitor.open(f"{QUICK}&model=<i>x</i>&seeds=9999&run=%FF&off=x").page
    expect(visitor.message).to_contain_text("Unknown activation '<i>x</i>'")
    expect(page.get_by_role("status")).to_contain_text("Finished")
    fill(visitor, "Width", "5000")
    expect(visitor.message).to_contain_text("this server allows 1,024")
    expect(page.get_by_label("Width", exact=True)).to_have_value("16")
    page.get_by_label("Layout").select_option("T")
    expect(page.get_by_label("Width", exact=True)).to_have_value("15")
    expect(page.get_by_role("switch")).to_have_count(3)
    expect(visitor.message).to_be_hidden()


def test_downloads_pins_and_the_gallery(visitor):
    page = visitor.open(QUICK).page
    visitor.settle()
    expected = lanes.train("sine", width=8, lr=0.01, samples=600, epochs=12, seeds=2)
    table = pd.read_csv(visitor.download("Loss", "Data as CSV"))
    assert table["validation_curve"].values == pytest.approx(expected.runs["validation_curve"].values.ravel())
    svg = ElementTree.parse(visitor.download("Loss", "Figure as SVG")).getroot()
    assert "epoch" in [text.text for text in svg.findall(".//{*}text")]
    assert len(svg.findall(".//{*}path")) > 10 and not svg.findall(".//{*}image")

    page.get_by_label("Download the run").click()
    with page.expect_download() as started:
        visitor.button("Model shown (safetensors)").click()
    assert (lanes.load_model(started.value.path()).vector() == expected.weights[0]).all()

    visitor.button("Pin").click()
    page.get_by_label("Run shown").select_option("1")
    visitor.button("Pin").click()
    visitor.tab("Pins")
    expect(visitor.card("B: ReLU-Sine(D)")).to_have_count(2)
    visitor.button("Remove A").click()
    expect(visitor.card("B: ReLU-Sine(D)")).to_have_count(0)

    visitor.tab("Gallery")
    expect(page).to_have_url(re.compile("tab=gallery"))
    page.get_by_role("link", name="Two spirals").click()
    expect(page.get_by_label("Data set").first).to_have_value("spiral")
    expect(page).to_have_url(re.compile("data=spiral"))
    expect(visitor.message).to_contain_text("pieces of the spiral")
    page.go_back()
    expect(page.get_by_role("tab", name="Gallery")).to_have_attribute("aria-selected", "true")


def test_pointing_at_an_edge_gives_its_weight(visitor):
    options = {"width": 1, "depth": 1, "epochs": 2, "seeds": 1}
    page = visitor.open(urlencode({"data": "sin(x)", "model": "Tanh(B)", **options})).page
    expect(page.get_by_role("status")).to_contain_text("Finished")
    visitor.settle()
    box = page.locator(".stage").bounding_box()
    for height in range(-8, 9, 2):  # the one edge into the one unit runs near the middle
        page.mouse.move(box["x"] + 60, box["y"] + box["height"] / 2 + height)
        if page.locator(".zoom").is_visible():
            break
    weight = lanes.train("sin(x)", "Tanh(B)", **options).model().block(0, 0).weight.item()
    expect(page.locator(".zoom")).to_contain_text(f"Weight {weight:.3g}")


def test_back_undoes_a_change_and_forward_does_it_again(visitor):
    page = visitor.open(QUICK).page
    for name in ("Tanh", "GELU"):
        page.get_by_label("Activation 1").select_option(name)
        expect(page).to_have_url(re.compile(f"model={name}"))
    for move, name in (page.go_back, "Tanh"), (page.go_back, "ReLU"), (page.go_forward, "Tanh"):
        move()
        expect(page.get_by_label("Activation 1")).to_have_value(name)
        visitor.settle()


def test_lanes_explore_listens_on_loopback_and_stops_a_closed_tabs_training(visit):
    with serve(["lanes", "explore", "--no-browser", "--port={port}", "--max-seeds=3"]) as server:
        listening = [c for c in server.process.net_connections() if c.status == psutil.CONN_LISTEN]
        assert {connection.laddr.ip for connection in listening} == {"127.0.0.1"}
        visitor = visit(server).open(ENDLESS.replace("seeds=2", "seeds=4"))
        expect(visitor.message).to_contain_text("allows 3")
        expect(loss_figure(visitor)).to_be_visible()
        visitor.button("Pause").click()
        expect(visitor.page.get_by_role("status")).to_contain_text("Paused")
        visitor.settle()
        visitor.page.wait_for_timeout(500)
        threads = server.process.num_threads()
        visitor.page.goto("about:blank")
        for _ in range(600):
            if server.process.num_threads() >= threads:
                visitor.page.wait_for_timeout(100)
        assert server.process.num_threads() < threads
        assert server.log.count("\n") == 1, "a visitor's leaving is no news"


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
