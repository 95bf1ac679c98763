"""A visitor who changes their mind halfway gets what they asked for, or is told why not."""

import re
from urllib.parse import parse_qsl, urlencode, urlsplit

import pandas as pd
import pytest
from playwright.sync_api import expect

import lanes

TINY = "width=4&seeds=1&epochs=1&samples=100"
# Bokeh builds a tab's widgets one after the other. This makes it as slow as it is on a busy machine.
SLOW_WIDGETS = """() => {
  const view = Bokeh.require("models/layouts/layout_dom").LayoutDOMView.prototype
  const build = view.lazy_initialize
  view.lazy_initialize = async function () {
    await new Promise((resolve) => setTimeout(resolve, this.model.title === "Trade-off" ? 1500 : 0))
    return build.call(this)
  }
}"""
ROBUSTNESS_CELLS = """() => [...Bokeh.index.all_views()].findLast(
  ({model}) => model.data_source?.data.cell && model.data_source.data.ink).model.data_source.data.text"""


@pytest.fixture
def editor(regular):
    yield lambda model: (regular.follow(f"{TINY}&model={model}"), regular.button("Edit lanes").click())[0]
    regular.button("Edit lanes").click()


def test_typing_replaces_the_next_fields_number(editor):
    page = editor("[ReLU:4|Sine:4]").page
    text = page.get_by_label("Network as text")
    page.get_by_label("Width of lane 1").fill("6")
    page.get_by_label("Width of lane 2").select_text()
    expect(page).to_have_url(re.compile("ReLU:6"))  # the answer to the first edit has come
    for key in ("8", "Tab", "Tab"):  # on to the lane's own units, which that edit changes
        page.keyboard.press(key)
    expect(page).to_have_url(re.compile("Sine:[^4]"))
    expect(text).to_have_value("[ReLU:6 | Sine:8]")
    page.keyboard.type("3\n")
    expect(text).to_have_value("[ReLU:6 | Sine:3]")


def test_a_refused_network_stays_to_be_mended(editor):
    visitor = editor("[ReLU:4]")
    text = visitor.page.get_by_label("Network as text")
    visitor.fill("Network as text", "[ReLU:4 | Sign:2]")
    expect(visitor.message).to_contain_text("Unknown activation 'Sign'")
    visitor.settle()
    expect(text).to_have_value("[ReLU:4 | Sign:2]")
    expect(text).to_have_attribute("aria-invalid", "true")
    visitor.fill("Network as text", "[relu:4|sine:2]")
    expect(text).to_have_value("[ReLU:4 | Sine:2]")


def test_a_lane_keeps_its_taper_at_any_width(editor):
    visitor = editor("[ReLU:8>ReLU:2%2BSine:2>ReLU:2]")
    for width in ("1", "16"):
        visitor.fill("Width of lane 1", width)
    expect(visitor.page.get_by_label("Network as text")).to_have_value("[ReLU:16 > ReLU:4+Sine:4 > ReLU:4]")


def test_discover_searches_the_table_just_uploaded(regular):
    page = regular.follow(f"tab=own_data&{TINY}").page
    rows = "\n".join(f"{x},{3 * x}" for x in range(1, 40))
    for name, text, outcome in [
        ("bad.csv", "1,", "the data are still sine"),
        ("good.csv", "", "now good.csv"),
    ]:
        regular.tab("Data")
        file = {"name": name, "mimeType": "text/csv", "buffer": f"load,strain\n{rows}\n{text}".encode()}
        regular.card("Your table").locator("input[type=file]").set_input_files(file)
        expect(regular.card("Your table")).to_contain_text(name)
        regular.tab("Discover")
        expect(regular.message).to_contain_text(outcome)
    regular.button("Discover").click()
    expect(regular.card("Formula")).to_contain_text("3*load")
    expect(page.get_by_text("Searches good.csv for strain")).to_be_visible()


def test_cuts_outlast_undo_and_another_seed_and_are_what_is_downloaded(regular):
    run = "model=ReLU-Sine-Tanh(T)&width=6&seeds=2&epochs=2&samples=100"
    page = regular.follow(f"tab=eliminate&{run}").page
    expect(page.get_by_role("status")).to_contain_text("Finished")
    regular.settle()
    for lane in ("Sine", "Tanh"):
        regular.button(lane).click()
    page.wait_for_timeout(700)  # a tooltip's delay
    assert not page.locator(".bk-Tooltip:visible").count()
    regular.button("Eliminate").click()
    first = page.get_by_text("cut to Sine, Tanh: 29 of 43")
    expect(first).to_be_visible()
    regular.settle()

    buttons = [regular.button(name).element_handle() for name in ("Eliminate", "Undo")]
    page.evaluate("(buttons) => buttons.forEach((button) => button.click())", buttons)
    page.get_by_label("Run shown").select_option("1")
    expect(page.get_by_text("Cuts are kept for seed 0")).to_be_visible()
    page.get_by_label("Run shown").select_option("0")
    expect(first).to_be_visible()

    for label, count in ("Model cut to Sine, Tanh", 2), ("Uncut model", 3):
        page.get_by_label("Download the run").click()
        with page.expect_download() as started:
            regular.button(f"{label} (safetensors)").click()
        assert len(lanes.load_model(started.value.path()).network.lanes) == count


def test_a_slowly_built_tab_and_pins_across_a_reload(visitor):
    page = visitor.open(f"tab=inside&{TINY}").page
    expect(page.get_by_role("status")).to_contain_text("Finished")
    visitor.button("Pin").click()
    expect(page).to_have_url(re.compile("pin1.model=ReLU-Sine"))
    page.reload()
    expect(page.get_by_role("status")).to_contain_text("Finished")

    four = "&".join(f"pin{n}.model=Tanh(B)&pin{n}.width={n}" for n in range(1, 5))
    visitor.follow(f"tab=inside&{TINY}&{four}").button("Pin").click()
    expect(page).to_have_url(re.compile("pin1.width=2.*pin4.model=ReLU-Sine"))
    visitor.follow(f"tab=inside&{TINY}&{four}&seed=1").settle()

    page.evaluate(SLOW_WIDGETS)
    visitor.follow(f"tab=discover&{TINY}&data=max")
    expect(page).to_have_url(re.compile("^(?!.*Tanh).*pin1.model=ReLU-Sine"))
    expect(visitor.button("Discover")).to_be_enabled()
    expect(page.get_by_role("status")).to_contain_text("Finished")
    assert not visitor.faults


def test_the_gallerys_discover_link_opens_after_its_eliminate_link(regular):
    page = regular.follow(f"tab=gallery&{TINY}").page
    page.get_by_role("link", name="Elimination that works").click()
    expect(regular.card("Units and lanes").locator("canvas").first).to_be_visible()
    regular.tab("Gallery")
    page.get_by_role("link", name="A formula from the samples").click()
    expect(page.get_by_text("Searches poly-v2")).to_be_visible()
    expect(regular.button("Discover")).to_be_enabled()
    expect(page.get_by_role("status")).to_contain_text(re.compile("Training|Finished"))
    expect(page.locator(".page.outdated")).to_have_count(0)


def test_a_link_opens_at_its_epoch_though_few_are_kept(regular):
    page = regular.follow(
        "tab=discover&model=ReLU(B)&width=256&seeds=10&samples=20&epochs=30&patience=0&epoch=5"
    ).page
    expect(page.get_by_role("status")).to_contain_text("Finished")
    assert page.get_by_label("Epoch shown").inner_text() == "5"


def test_compare_keeps_a_formulas_range_and_its_results(regular):
    sweep = (
        "compare.sets=y = x^2,max&compare.models=ReLU(B)&compare.widths=2&compare.seeds=1&compare.data=max"
    )
    page = regular.follow(f"tab=compare&data=x^2&range=1,3&{TINY}&{sweep}&compare.more=epochs=1;lr=0.01").page
    row = regular.card("Leaderboard").locator("tbody tr")
    regular.button("Run sweep").click()
    expect(regular.message).to_contain_text("2 runs trained")
    expect(row).to_have_count(1)
    row.click()
    expect(page).to_have_url(re.compile("&data=max"))
    regular.tab("Compare")
    regular.button("Run sweep").click()
    expect(regular.message).to_contain_text("from the store")
    assert "0 runs trained, 2 from the store" in regular.message.inner_text()

    def change(**texts):
        query = dict(parse_qsl(urlsplit(page.url).query)) | {f"compare.{k}": v for k, v in texts.items()}
        regular.follow(urlencode(dict(reversed(query.items()))))

    change(models="Nonsense(B)")
    regular.button("Run sweep").click()
    expect(regular.message).to_contain_text("Unknown activation")
    regular.settle()
    assert regular.card("Leaderboard").get_by_label("Download").is_visible()

    change(models="ReLU(B)", widths="256", more="lr=0.01; patience=0; batch_size=1; epochs=10000")
    regular.button("Run sweep").click()
    regular.button("Cancel").click()
    expect(
        page.get_by_text("cancelled before any run had finished. These results are from before")
    ).to_be_visible()


def test_robustness_in_accuracy_counts_points_behind_a_perfect_model(regular):
    sweep = "compare.sets=xor&compare.models=ReLU(B),Identity(B)&compare.widths=16&compare.seeds=1"
    sweep += "&compare.more=lr=0.01;epochs=100;samples=200"
    page = regular.follow(f"tab=compare&{TINY}&{sweep}&compare.metric=accuracy").page
    regular.button("Run sweep").click()
    expect(regular.message).to_contain_text("2 runs trained")
    with page.expect_download() as saved:
        regular.button("Save CSV").click()
    best, worst = pd.read_csv(saved.value.path())["accuracy"]
    assert best == 1 > worst
    expect(regular.card("Leaderboard")).to_contain_text("accuracy over seeds", ignore_case=True)
    regular.settle()
    points = [float(text) for text in page.evaluate(ROBUSTNESS_CELLS) if text]
    assert sorted(points) == pytest.approx([0, 100 * (1 - worst)], abs=0.51)


def test_a_cancelled_landscape_is_not_the_one_before(regular):
    run = "tab=landscape&seeds=1&epochs=1&landscape.plane=random"
    regular.follow(f"{run}&width=4&samples=100&landscape.resolution=15").settle()
    regular.follow(f"{run}&width=512&samples=2000&batch_size=2000&landscape.resolution=101")
    expect(regular.page).to_have_url(re.compile("width=512"))
    regular.button("Cancel").click()
    expect(regular.button("Compute again")).to_be_visible()
    expect(regular.card("Loss landscape")).to_contain_text(re.compile("Stopped before|a draft"))


def test_simulated_points_go_with_their_settings(regular):
    page = regular.follow(f"tab=theory&{TINY}&theory.units=2").page
    regular.settle()
    regular.button("Simulate").click()
    expect(regular.card("Overlap matrix")).to_contain_text("simulated")
    page.get_by_label("Start at").select_option(label="random")
    expect(regular.card("Overlap matrix")).to_contain_text("theory, at")
    expect(regular.button("Cancel")).to_be_hidden()


def test_unbounded_units_are_not_called_saturated(regular):
    regular.follow(f"tab=inside&{TINY}&model=Power-LogAbs(D)").settle()
    assert pd.read_csv(regular.download("Activation histograms", "Data as CSV")).saturated.max() == 0


@pytest.mark.parametrize(
    ("tab", "label", "value"), [("discover", "Time budget (s)", "20"), ("compare", "Seeds", "5")]
)
def test_an_emptied_number_comes_back(regular, tab, label, value):
    field = regular.follow(f"tab={tab}&{TINY}").page.locator("main").get_by_label(label, exact=True)
    field.fill("")
    field.press("Tab")
    expect(regular.message).to_contain_text(f"{label} was empty")
    expect(field).to_have_value(value)


def test_the_heaviest_link_holds_up_nobody_and_ends_with_its_tab(regular, visitor, server):
    heavy = visitor.open("v=1&data=sine&model=ReLU(B)&width=1024&depth=16&seeds=1&samples=200000").page
    expect(heavy.get_by_role("status")).to_contain_text("Starting")
    heavy.reload()
    expect(heavy.get_by_role("status")).to_contain_text("Starting")
    regular.follow(f"tab=discover&{TINY}&seed=7")
    expect(regular.page.get_by_role("status")).to_contain_text("Finished")
    heavy.close()
    assert any(server.process.cpu_percent(0.5) < 5 for _ in range(20)), "the server is still at work"
