"""What the other tabs do in the browser. Their numbers are checked in tests/explorer."""

import re
from urllib.parse import parse_qs, urlsplit
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import xarray as xr
from playwright.sync_api import expect

import lanes
from tests.browser.conftest import LONG_MS, TINY

MARKUP = "<b>x</b>"
SCRIPT = "<img src=x onerror=console.error(1)>"
# The highest median, and where it is on the screen.
HIGHEST_POINT = """() => {
  const view = [...Bokeh.index.all_views()].find((view) =>
    view.model.type == "Figure" && view.model.renderers.some((r) => r.data_source.name == "medians"))
  const data = view.model.renderers.map((r) => r.data_source).find((source) => source.name == "medians").data
  const at = data.y.indexOf(Math.max(...data.y)), box = view.el.getBoundingClientRect()
  return {
    x: box.x + view.frame.x_scale.compute(data.x[at]), y: box.y + view.frame.y_scale.compute(data.y[at]),
    seed: data.seed[at], parameters: data.x[at],
  }
}"""
# What a click would land on, at each of these shares of a card's width just under its plot's top edge.
UNDER_THE_TOP = """(events, shares) => {
  const box = events.getBoundingClientRect()
  return shares.map((share) => {
    let el = document
    for (let root = el; root; root = el.shadowRoot)
      el = root.elementFromPoint(box.x + share * box.width, box.y + 20)
    return el.className
  })
}"""


def test_compare_sorts_the_thesis_and_runs_a_sweep_whose_point_opens_its_run(visitor):
    page = visitor.open(f"tab=compare&{TINY}&compare.family=B&compare.sets=sine&compare.seeds=3").page
    board = visitor.card("Leaderboard")
    for _ in range(2):
        board.get_by_role("button", name="params").click()
    parameters = [int(text) for text in board.locator("td:nth-child(3)").all_inner_texts()]
    assert len(parameters) > 10 and parameters == sorted(parameters, reverse=True)
    svg = ElementTree.parse(visitor.download("Loss against size", "Figure as SVG")).getroot()
    assert {(each.get("width"), each.get("height")) for each in svg.iter() if each.tag.endswith("svg")} == {
        ("720", "420")
    }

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

    visitor.choose("Add to Data sets", "max")
    visitor.button("Remove sine").click()
    visitor.choose("Models shown", "all")
    expect(page.get_by_role("group", name="Another model")).to_contain_text("Your own…")
    vary("Models")
    visitor.button("Add model").click()  # ReLU-Tanh(D), as the menus stand
    # The long runs cannot end in this test's time, so what shows is a sweep still under way.
    form = {"Widths": ["6"], "Learning rate": ["0.02"], "Patience": ["0"], "Epochs": ["1", "10000"]}
    for label, values in (form | {"Samples": ["50000"]}).items():
        vary(label, *values)
    visitor.button("Run sweep").click()
    expect(page.get_by_text("3 of 6 runs")).to_be_visible()
    expect(board.locator("tbody tr")).to_have_count(1)
    visitor.button("Cancel").click()
    expect(page.get_by_text("Incomplete: stopped with 3 of 6 runs")).to_be_visible()

    visitor.button("Do not vary Samples").click()
    vary("Widths", "6", "10")
    vary("Epochs", "1")
    expect(page.get_by_text("The results below are of an earlier sweep")).to_be_visible()
    visitor.button("Run sweep").click()
    expect(page.get_by_text("6 runs trained, 0 from the store")).to_be_visible()
    expect(board.locator("tbody tr")).to_have_count(2)
    assert xr.load_dataset(visitor.saved("Save netCDF"), engine="h5netcdf")["test_loss"].size == 6

    seeds = page.locator("main").get_by_label("Seeds", exact=True)
    seeds.fill("")
    seeds.press("Tab")
    expect(visitor.message).to_contain_text("Seeds was empty")
    expect(seeds).to_have_value("3")

    visitor.card("Loss against size").scroll_into_view_if_needed()
    visitor.settle()
    point = page.evaluate(HIGHEST_POINT)
    page.mouse.click(point["x"], point["y"])
    page.wait_for_url(lambda url: "&data=max" in url)
    link = {name: values[0] for name, values in parse_qs(urlsplit(page.url).query).items()}
    assert (link["model"], link["lr"], "tab" in link) == ("ReLU-Tanh(D)", "0.02", False)
    assert int(link.get("seed", 0)) + int(link.get("run", 0)) == point["seed"]
    expect(visitor.card("Network")).to_contain_text(f"{point['parameters']} parameters")


def test_a_table_is_previewed_chosen_from_searched_and_trained_on(visitor):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {MARKUP: random.uniform(1, 9, 100), "=1+1": random.normal(size=100), "note": "<i>ok</i>"}
    )
    frame[SCRIPT] = frame[MARKUP] * frame["=1+1"]
    page = visitor.open(f"tab=own_data&{TINY}").page
    verdict = visitor.upload("<u>mine.csv", frame.to_csv(sep=";", decimal=",").encode("utf-16"))
    expect(verdict).to_contain_text("Regression from 2 inputs. Rows: 70 train, 15 validation, 15 test")
    expect(page.get_by_role("columnheader").filter(has_text=SCRIPT)).to_contain_text("target")
    expect(page.get_by_role("cell", name="<i>ok</i>").first).to_be_visible()
    page.get_by_role("checkbox", name="=1+1").uncheck()
    expect(verdict).to_contain_text("from 1 input.")
    visitor.choose("Task", "Classification")
    expect(verdict).to_contain_text("100 different values")
    expect(verdict).to_be_in_viewport()
    expect(visitor.button("Train on this table")).to_be_disabled()
    visitor.choose("Task", "Regression")
    visitor.choose("Add to More targets", "=1+1")
    expect(verdict).to_contain_text("Regression of 2 targets from 1 input")

    visitor.card("Best mix").get_by_role("button", name="Find the best mix").click()
    assert lanes.load_model(visitor.saved("Download model")).schema.targets == (SCRIPT, "=1+1")
    visitor.card("Errors").get_by_role("cell", name="=1+1").click()
    expect(visitor.card("Predicted against measured")).to_contain_text("=1+1")
    visitor.button("Train on this table").click()
    expect(visitor.card("Loss")).to_contain_text("RMSE of")
    expect(visitor.button("Pin")).to_be_in_viewport()
    visitor.choose("Target shown", "=1+1")
    expect(visitor.card("Loss")).to_contain_text("RMSE of =1+1")
    assert page.locator("img[src=x], u, b:text-is('x'), i:text-is('ok')").count() == 0


def test_a_large_file_comes_in_pieces_and_a_formulas_mistake_is_marked(visitor):
    page = visitor.open(f"tab=own_data&{TINY}").page
    rows = "".join(f"{'words ' * 150},{i % 97},{i / 7}\n" for i in range(2500))
    expect(visitor.upload("large.csv", f"note,a,b\n{rows},1,1.2.3\n".encode())).to_contain_text("row 2502")
    expect(visitor.card("Your table").locator("td.faulty")).to_have_text("1.2.3")
    expect(visitor.upload("empty.csv", b"")).to_contain_text("The file is empty")

    card = visitor.card("Your formula")
    for label, text in {"Formula": "x1 + sinn(x2)", "Inputs from": "-pi", "to": "2*pi"}.items():
        card.get_by_label(label, exact=True).fill(text)
        page.keyboard.press("Enter")
    expect(card.locator("mark")).to_have_text("sinn")
    card.get_by_label("Formula", exact=True).fill("sqrt(t)")
    page.keyboard.press("Enter")
    expect(card.get_by_role("status")).to_contain_text("no finite value at t = -")
    expect(card.locator("mark")).to_have_count(0)
    card.get_by_label("Inputs from").fill("0")  # still being typed when the button is pressed
    visitor.button("Train on this formula").click()
    page.wait_for_url(lambda url: "sqrt" in url and "6.28" in url and "tab=" not in url)


def test_discover_typesets_a_formula_and_keeps_it_while_other_data_are_seen(visitor):
    page = visitor.open(f"tab=discover&{TINY}&data=max-of-sines&samples=600&discover.seconds=120").page
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    expect(visitor.button("Download model")).to_be_disabled()
    visitor.button("Discover").click()
    expect(page.locator("math")).to_have_text("y=max(sin(x1),sin(x2))", timeout=LONG_MS)
    letter, index = (page.locator("math msub > *").nth(k).bounding_box() for k in (0, 1))
    assert index["y"] + index["height"] > letter["y"] + letter["height"]  # the browser set a subscript
    visitor.button("Copy SymPy").click()
    assert page.evaluate("navigator.clipboard.readText()") == "Max(sin(x1), sin(x2))"
    for title in ("Error of the formula", "Trade-off", "Over the data"):
        expect(visitor.card(title).locator("canvas").first).to_be_visible()
    assert (
        abs(lanes.load_model(visitor.saved("Download model")).predict([[100, 200]])[0] + 0.5063656411) < 1e-9
    )
    constant = visitor.card("Shorter and longer").locator("tbody tr").first
    constant.click()
    expect(constant).to_have_attribute("aria-current", "true")
    expect(visitor.card("Over the data")).not_to_contain_text("Max")

    visitor.choose("Data set", "xor")
    expect(visitor.card("Formula")).to_contain_text("needs a numeric target")
    expect(visitor.button("Discover")).to_be_disabled()
    page.get_by_label("Kept results").filter(visible=True).select_option(index=1)
    expect(visitor.card("Formula")).to_contain_text("Max(sin(x1), sin(x2))")


def test_eliminate_cuts_to_the_lanes_marked(visitor):
    page = visitor.open(f"tab=eliminate&{TINY}&model=ReLU-Sine-Tanh(T)&width=6&epochs=2").page
    expect(visitor.card("Lane shares")).to_be_hidden()
    visitor.choose("Lane-Loss", "variance")
    expect(visitor.card("Lane shares").locator("canvas").first).to_be_visible()
    visitor.finished()
    for name in ("Sine", "Tanh", "Eliminate"):
        visitor.button(name).click()
    expect(page.get_by_text("cut to Sine, Tanh: 29 of 43 parameters")).to_be_visible()
    for title in ("Stages", "Trained", "Deleted", "Refitted", "Fine-tuned", "Control", "Chosen"):
        expect(visitor.card(title).locator("canvas").first).to_be_visible()
    assert not page.locator(".bk-Tooltip:visible").count()
    visitor.button("Undo").click()
    expect(visitor.card("Stages")).to_be_hidden()


def test_only_a_toolbars_buttons_and_no_legend_cover_the_landscape(visitor):
    visitor.open(f"tab=landscape&{TINY}&landscape.resolution=15").finished()
    card = visitor.card("Loss landscape")
    card.hover()
    assert card.locator(".bk-events").evaluate(UNDER_THE_TOP, [0.4, 0.6]) == ["bk-layer bk-events"] * 2
    card.get_by_title("Reset").click()


def test_pins_keep_their_buttons_in_view_and_outlast_a_reload(visitor):
    other = "pin1.model=Tanh-Identity-ReLU-Sine(DQL)&pin1.width=4&pin1.epochs=1&pin1.l2=0.001&pin1.data=max"
    page = visitor.open(f"tab=discover&{TINY}&{other}").finished().page
    visitor.button("Pin").click()
    visitor.tab("Pins")
    expect(visitor.card("B: ReLU-Sine(D)")).to_have_count(2)
    expect(visitor.button("Remove B")).to_be_in_viewport(ratio=1)
    expect(page).to_have_url(re.compile("tab=pins.*pin2.model"))
    page.reload()
    expect(visitor.card("B: ReLU-Sine(D)")).to_have_count(2)
    visitor.follow(f"tab=pins&{TINY}&seed=1")  # the link's pin goes, and the visitor's own stays
    expect(visitor.card("A: ReLU-Sine(D)")).to_have_count(2)
    visitor.button("Remove A").click()
    expect(page.get_by_text("Nothing is pinned")).to_be_visible()
