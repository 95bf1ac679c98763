from urllib.parse import parse_qs, urlsplit
from xml.etree import ElementTree

import pandas as pd
import xarray as xr
from playwright.sync_api import expect

CHEAP = "tab=compare&width=4&seeds=1&epochs=1"

# The widest model's median, and where it is on the screen.
WIDEST_POINT = """() => {
  const view = [...Bokeh.index.all_views()].find((view) =>
    view.model.type == "Figure" && view.model.renderers.some((r) => r.data_source.name == "medians"))
  const data = view.model.renderers.map((r) => r.data_source).find((source) => source.name == "medians").data
  const at = data.x.length - 1, box = view.el.getBoundingClientRect()
  return {
    x: box.x + view.frame.x_scale.compute(data.x[at]), y: box.y + view.frame.y_scale.compute(data.y[at]),
    seed: data.seed[at],
  }
}"""


def test_the_thesis_is_there_at_once_and_sorts(visitor):
    visitor.open(CHEAP)
    board = visitor.card("Leaderboard")
    expect(board.get_by_role("cell", name="Sine(B)", exact=True).first).to_be_visible()
    for title in ("Loss against size", "Robustness", "Lane gradients"):
        expect(visitor.card(title).locator("canvas").first).to_be_attached()
    for _ in range(2):
        board.get_by_role("button", name="params").click()
    parameters = [int(text) for text in board.locator("td:nth-child(3)").all_inner_texts()]
    assert len(parameters) > 30
    assert parameters == sorted(parameters, reverse=True)


def test_a_sweep_fills_in_and_a_point_opens_its_run(visitor):
    page = visitor.open(CHEAP + "&compare.sets=sine&compare.seeds=3").page
    page.get_by_label("Add to Data sets").select_option("max")
    visitor.button("Remove sine").click()
    rows = visitor.card("Leaderboard").locator("tbody tr")

    def vary(label, *values):
        """Leave just these values, from the menu if it has them and else typed."""
        group = page.get_by_role("group", name=label, exact=True)
        if not group.count():
            page.get_by_label("Vary a setting").select_option(label=label)
        group.wait_for()
        for chip in group.locator("button[aria-label^=Remove]").all_inner_texts():
            group.get_by_label(f"Remove {chip}", exact=True).click()
        for value in values:
            if group.locator("select").count():
                listed = value in group.locator("option").all_inner_texts()
                group.locator("select").select_option(value if listed else "Other…")
            if group.locator("input").count():
                visitor.fill(f"Another of {label}", value)
            group.get_by_label(f"Remove {value}", exact=True).wait_for()

    vary("Models")
    visitor.button("Add model").click()  # ReLU-Tanh(D), as the menus stand
    vary("Widths", "6")
    vary("Learning rate", "0.01")
    # The long runs cannot end in this test's time, so what shows is a sweep still under way.
    slow = {"Patience": ["0"], "Samples": ["50000"], "Batch size": ["1"], "Epochs": ["1", "10000"]}
    for label, values in slow.items():
        vary(label, *values)
    visitor.button("Run sweep").click()
    expect(rows).to_have_count(1)
    expect(page.get_by_text("3 of 6 runs")).to_be_visible()
    visitor.button("Cancel").click()
    expect(visitor.button("Cancel")).to_be_hidden()
    expect(page.get_by_text("Incomplete: stopped with 3 of 6 runs")).to_be_visible()
    expect(rows).to_have_count(1)

    for label in ("Patience", "Samples", "Batch size"):
        visitor.button(f"Do not vary {label}").click()
    vary("Widths", "6", "10")
    vary("Learning rate", "0.02")
    vary("Epochs", "3")
    visitor.button("Run sweep").click()
    expect(page.get_by_text("6 runs trained, 0 from the store")).to_be_visible()
    expect(rows).to_have_count(2)
    visitor.settle()
    saved = {}
    for label in ("Save netCDF", "Save CSV"):
        with page.expect_download() as started:
            visitor.button(label).click()
        saved[label] = started.value.path()
    assert xr.load_dataset(saved["Save netCDF"], engine="h5netcdf")["test_loss"].size == 6
    assert len(pd.read_csv(saved["Save CSV"])) == 6

    point = page.evaluate(WIDEST_POINT)
    page.mouse.click(point["x"], point["y"])
    page.get_by_role("tab", name="Train", exact=True, selected=True).wait_for()
    page.wait_for_url(lambda url: "width=10" in url)
    link = {name: values[0] for name, values in parse_qs(urlsplit(page.url).query).items()}
    assert (link["data"], link["model"], link["lr"], link["epochs"]) == ("max", "ReLU-Tanh(D)", "0.02", "3")
    assert int(link.get("seed", 0)) + int(link.get("run", 0)) == point["seed"]


def test_the_main_figure_downloads_at_full_size(regular):
    regular.follow(CHEAP).settle()
    svg = ElementTree.parse(regular.download("Loss against size", "Figure as SVG")).getroot()
    sizes = {
        (float(each.get("width")), float(each.get("height")))
        for each in svg.iter()
        if each.tag.endswith("svg")
    }
    assert sizes == {(720, 420)}
