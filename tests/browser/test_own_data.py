from urllib.parse import unquote

import numpy as np
import pandas as pd
from playwright.sync_api import expect

import lanes
from lanes.plots.style import number

MARKUP = "<b>x</b>"
SCRIPT = "<img src=x onerror=console.error(1)>"
_random = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {MARKUP: _random.uniform(1, 9, 200), "=1+1": _random.normal(size=200), "note": "<i>ok</i>"}
)
FRAME[SCRIPT] = FRAME[MARKUP] * FRAME["=1+1"]


def upload(visitor, name, content):
    file = {"name": name, "mimeType": "text/csv", "buffer": content}
    visitor.card("Your table").locator("input[type=file]").set_input_files(file)
    return visitor.card("Your table").get_by_role("status")


def test_a_table_is_previewed_chosen_from_and_trained_on(visitor, visit, server):
    page = visitor.open("tab=own_data&epochs=3&seeds=2").page
    verdict = upload(visitor, "<u>mine.csv", FRAME.to_csv(sep=";", decimal=",").encode("utf-16"))
    expect(verdict).to_contain_text("Regression from 2 inputs. Rows: 140 train, 30 validation, 30 test.")
    expect(verdict).to_contain_text("Left out as text: 'note'")
    expect(page.get_by_role("columnheader").filter(has_text=SCRIPT)).to_contain_text("target")
    expect(page.get_by_role("cell", name="<i>ok</i>").first).to_be_visible()

    page.get_by_role("checkbox", name="=1+1").uncheck()
    expect(verdict).to_contain_text("from 1 input.")
    page.get_by_role("checkbox", name="=1+1").check()
    page.get_by_label("Hold out as OOD").select_option(label=MARKUP)
    expect(verdict).to_contain_text("2 inputs. Rows: 112 train, 24 validation, 24 test, 40 OOD.")
    page.get_by_label("Task").select_option(label="Classification")
    expect(verdict).to_contain_text("200 different values")
    expect(visitor.button("Train on this table")).to_be_disabled()
    page.get_by_label("Task").select_option(label="Regression")

    visitor.button("Train on this table").click()
    page.get_by_role("tab", name="Train", selected=True).wait_for()
    expect(page.get_by_role("option", name="<u>mine.csv", include_hidden=True)).to_have_count(1)
    visitor.settle()
    assert page.locator("img[src=x], u, b:text-is('x'), i:text-is('ok')").count() == 0

    other = visit(server).open(page.url.partition("?")[2])
    other.settle()
    assert other.page.get_by_role("option", name="mine.csv", include_hidden=True).count() == 0


def test_large_files_come_in_pieces_up_to_the_limit(visitor):
    visitor.open("tab=own_data&epochs=1&seeds=1")
    upload(visitor, "huge.csv", b"1,2\n" * 3_500_000)
    expect(visitor.message).to_contain_text("14 megabytes in an upload, but this server allows 12")
    rows = "".join(f"{i},{i / 7:.90f}\n" for i in range(25_000))
    verdict = upload(visitor, "large.csv", f"a,b\n{rows}1,\n".encode())
    expect(verdict).to_contain_text("row 25002 of column 'b' is missing")
    visitor.page.get_by_label("Incomplete rows").select_option(label="Drop")
    expect(verdict).to_contain_text("17,500 train")
    expect(upload(visitor, "empty.csv", b"")).to_contain_text("The file is empty")


def test_a_formula_goes_into_the_link(visitor):
    page = visitor.open("tab=own_data&epochs=2&seeds=1").page
    card = visitor.card("Your formula")
    for label, text in {"Formula": "sqrt(t)", "Inputs from": "-pi", "to": "2*pi"}.items():
        card.get_by_label(label, exact=True).fill(text)
        page.keyboard.press("Enter")
    expect(card.get_by_role("status")).to_contain_text("no finite value at t = -")
    card.get_by_label("Inputs from").fill("0")
    visitor.button("Train on this formula").click()
    page.wait_for_url(lambda url: "sqrt" in url and "6.28" in url)
    visitor.settle()
    expect(page.get_by_role("tab", name="Train", selected=True)).to_be_visible()


def test_the_best_mix_for_two_targets_is_found_read_and_downloaded(visitor, cli, tmp_path):
    frame = pd.DataFrame({"a": _random.uniform(1, 9, 150), "b": _random.normal(size=150)})
    frame.assign(heat=100 * frame.a, **{MARKUP: frame.b.abs()}).to_csv(
        file := tmp_path / "two.csv", index=False
    )
    visitor.open("tab=own_data&seeds=1")
    page, verdict = visitor.page, upload(visitor, "two.csv", file.read_bytes())
    page.get_by_label("Add to More targets").select_option("heat")
    expect(verdict).to_contain_text("Regression of 2 targets from 2 inputs")
    visitor.button("Find the best mix").click()
    with page.expect_download() as started:
        visitor.button("Download model").click()
    predicted = pd.DataFrame(cli("predict", started.value.path(), file, "--json").json["predictions"])
    test = lanes.read_data(file, [MARKUP, "heat"]).order[-22:]
    rmse = np.sqrt(np.mean((predicted["heat"][test] - 100 * frame.a[test]) ** 2))
    errors = visitor.card("Errors").get_by_role("rowgroup").filter(has_text="heat")
    expect(errors.get_by_role("row").nth(1).get_by_role("cell").nth(1)).to_have_text(number(rmse))

    page.get_by_role("table", name="Ranking").get_by_role("button", name="ReLU(B)", exact=True).click()
    page.get_by_label("Target shown").select_option("heat")
    expect(visitor.card("Loss")).to_contain_text("RMSE of heat")
    assert "model=ReLU(B)" in unquote(page.url) and page.locator("b:text-is('x')").count() == 0


def test_a_mistake_in_a_formula_is_marked(regular):
    card = regular.follow("tab=own_data").card("Your formula")
    card.get_by_label("Formula", exact=True).fill("x1 + sinn(x2)")
    regular.page.keyboard.press("Enter")
    expect(card.locator("mark")).to_have_text("sinn")
    card.get_by_label("Formula", exact=True).fill("x1")
    regular.page.keyboard.press("Enter")
    expect(card.locator("mark")).to_have_count(0)
