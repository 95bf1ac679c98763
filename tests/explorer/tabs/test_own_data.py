import base64
import io

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import lanes
from tests.explorer.visiting import pick, run_until, show, texts, upload

FRAME = pd.DataFrame({"secret": np.arange(40) / 3, "Nothing": np.arange(40) % 7, "y": np.arange(40) ** 1.5})
QUERY = "tab=own_data&epochs=1&seeds=1"


def tick(view, name, ticked):
    view.preview.receive(["tick", [column["text"] for column in view.preview.columns].index(name), ticked])


def train_on_table(page):
    page.tabs["own_data"].use(page.tabs["own_data"].table, "train")


def roles(view):
    return {column["text"]: column["note"] for column in view.preview.columns[1:]}


def test_a_picture_is_trained_on_after_a_damaged_one_was_refused(open_page):
    page, file = open_page(QUERY + "&width=16"), io.BytesIO()
    Image.fromarray(np.arange(72, dtype=np.uint8).reshape(4, 6, 3)).save(file, "PNG")
    assert "cut off" in upload(page, file.getvalue()[:50]).verdict.lines[0]
    upload(page, file.getvalue())
    train_on_table(page)
    train = run_until(page).tabs["train"]
    assert train.cards["contributions"].data.attrs["plot"] == "picture"
    assert page.state.setup.settings.width == 64
    assert train.curves.figures[1][0] == "Test PSNR"


def test_the_recorded_choices_repeat_the_data_set(open_page):
    page, file = open_page(QUERY), io.BytesIO()
    with pd.ExcelWriter(file) as book:
        FRAME[:20].to_excel(book, sheet_name="Old")
        FRAME.to_excel(book, sheet_name="New")
    view = upload(page, file.getvalue())
    view.sheet = "New"
    run_until(page)
    tick(view, "Nothing", False)
    view.param.update(ood_column="Nothing", ood_side="high")
    train_on_table(page)
    data = run_until(page).state.setup.settings.data
    assert data.reading == {"sheet": "New", "inputs": ["secret"], "ood_column": "Nothing", "ood_side": "high"}
    assert lanes.read_data(file.getvalue(), **data.reading).digest == data.digest


def test_another_visitor_learns_nothing_of_an_upload(open_page):
    page = open_page(QUERY)
    assert "secret" in upload(page, FRAME.to_csv().encode()).param["target"].objects
    other = run_until(open_page(QUERY, page.state.host)).tabs["own_data"].table
    assert list(other.param["target"].objects) == list(other.param["ood_column"].objects) == [""]
    assert not other.preview.rows


def test_the_hosts_limits_hold(open_page):
    page = open_page(QUERY, upload_mb=1, samples=100)
    assert "more than 100 rows" in upload(page, pd.concat([FRAME] * 3).to_csv().encode()).verdict.lines[0]
    assert upload(page, bytes(10), size=2_000_000).upload.received == 1
    assert "this server allows 1" in page.state.messages.line[1]
    assert upload(page, bytes(1000), size=10).upload.received == 1
    assert "changed while it was being sent" in page.state.messages.line[1]


def test_any_header_row_and_the_separator_can_be_set_and_messages_name_them(open_page):
    page = open_page(QUERY)
    view = upload(page, ("prose\n" * 39 + FRAME.to_csv(sep=":", index=False)).encode())
    view.param.update(separator=":", header_row="40")
    assert run_until(page).tabs["own_data"].table.own.data.schema.inputs == ("secret", "Nothing")
    for typed in "900", "third":
        view.header_row = typed
        run_until(page)
        assert "“Header row” is" in view.verdict.lines[0]
    view.param.update(header_row="40")
    run_until(page)
    view.param.update(ood_column="Nothing", ood_share=0.05)
    run_until(page)
    assert "“Share of rows”" in view.verdict.lines[0] and "ood_" not in view.verdict.lines[0]


def test_a_last_column_of_remarks_is_not_the_target(open_page):
    content = FRAME.assign(comment=["ok", "check"] * 20).to_csv(index=False).encode()
    view = upload(open_page(QUERY), content)
    assert list(roles(view).values()) == ["input", "input", "target", "left out"]
    assert "'comment', which seems to hold remarks. Choose with “Target”" in view.verdict.lines[1]
    assert lanes.read_data(content, **view.own.data.reading).digest == view.own.data.digest


def test_second_thoughts_about_targets_leave_no_trace(open_page):
    page = open_page(QUERY)
    view = upload(page, FRAME.assign(z=FRAME.y % 3).to_csv(index=False).encode())
    tick(view, "Nothing", False)
    for choice in {"more_targets": ["y"]}, {"target": "y"}, {"target": "secret"}:
        view.param.update(choice)
        run_until(page)
    assert roles(view) == {"secret": "target", "Nothing": "left out", "y": "input", "z": "input"}


def test_a_refusal_marks_its_cells_wherever_they_are(open_page):
    frame = FRAME.astype(object)
    frame.loc[[30, 35], "secret"] = "1.2.3"
    view = upload(open_page(QUERY), frame.to_csv(index=False).encode())
    marked = [
        (row["cells"][0], cell)
        for row in view.preview.rows
        for cell in row["cells"]
        if isinstance(cell, dict)
    ]
    assert view.verdict.refused
    assert marked == [(row, {"text": "1.2.3", "style": "faulty"}) for row in ("32", "37")]


def test_a_best_mix_stays_with_its_data_and_a_rows_way_of_training_does_not_stick(open_page):
    page = open_page(QUERY, search_seconds=600)
    view, setup = upload(page, FRAME.to_csv(index=False).encode()), page.state.setup
    mix = page.tabs["own_data"].mix
    page.state.find_mix()
    run_until(page, lambda: mix.table.rows)
    tick(view, "Nothing", False)  # the search goes on, for the data that it began with
    run_until(page, lambda: not mix.table.rows)
    assert mix.progress.status["text"].startswith("For mine, inputs secret,Nothing")
    mix.progress.receive("cancel")
    assert run_until(page).shell.downloads == []

    tick(view, "Nothing", True)
    view.task = "regression"  # which changes no row
    run_until(page)
    assert "Stopped early" in mix.words.lines[0]
    model = mix.offers()[0].model
    assert model.schema.inputs == ("secret", "Nothing")

    pick(mix.table, 0)
    assert (page.state.tab, setup.settings.schedule, setup.settings.optimiser) == ("train", "cosine", "adamw")
    setup.change(data="max")
    assert (setup.settings.schedule, setup.settings.optimiser, setup.settings.epochs) == (
        "constant",
        "adam",
        1,
    )
    assert show(page, "own_data").offers() == [] and mix.kept_menu.visible
    mix.kept_menu.value = list(mix.kept_menu.options.values())[-1]
    assert run_until(page).tabs["own_data"].offers()[0].model is model


def lab_table(rows=120):
    """Six readings of each patient, with a category, a unit and a code for what is missing."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"patient_id": np.arange(rows) // 6, "site": random.choice(["north", "south"], rows)}
    )
    frame["dose"] = random.uniform(1, 9, rows).round(2).astype(object)
    frame["level (mg/l)"] = frame.dose + 3 * (frame.site == "north") + random.normal(0, 0.1, rows)
    return frame


def test_categories_groups_and_missing_codes_are_guessed_told_and_can_be_overruled(open_page):
    frame, page = lab_table(), open_page(QUERY)
    frame.loc[[3, 40], "dose"] = "<0.1"
    view = upload(page, content := frame.to_csv(index=False).encode())
    assert view.verdict.refused and "--" not in view.verdict.lines[0]
    view.missing = "<0.1; -999"
    run_until(page)
    assert list(roles(view).values()) == ["left out", "input", "input", "target"]
    assert "same 'patient_id'" in " ".join(view.verdict.lines) and "--" not in " ".join(view.verdict.lines)
    view.split = "random"
    train_on_table(page)
    data = run_until(page).state.setup.settings.data
    assert data.reading == {"missing": ["<0.1", "-999"], "split": "random"}
    assert lanes.read_data(content, **data.reading).digest == data.digest


def test_errors_and_predictions_are_the_librarys(open_page, downloads):
    frame, page = lab_table(), open_page("tab=own_data&epochs=20&seeds=1")
    view = upload(page, frame.to_csv(index=False).encode())
    view.ood_column = "dose"
    train_on_table(page)
    shown, cards = run_until(page).state.player.snapshot, page.tabs["train"].errors
    errors = lanes.prediction_errors(shown.model, shown.data).isel(target=0, predictor=0)
    title, network = cards.table.rows[:2]
    assert title["cells"][0] == "level (mg/l)" and f"{errors.rows} test rows" in cards.card.hint
    for cell, name in zip(network["cells"][1:], ("rmse", "ood_rmse", "mae"), strict=False):
        told = [float(text) for text in (cell["text"], *cell["note"].split(" to "))]
        assert told == pytest.approx([errors[name + end].item() for end in ("", "_low", "_high")], rel=0.01)

    new = b"site,dose\nnorth,2\nwest,3\n"
    drop = show(page, "own_data").predictions.upload
    drop.receive({"number": 1, "name": "new.csv", "size": len(new)})
    drop.receive({"number": 1, "base64": base64.b64encode(new).decode()})
    run_until(page)
    expected = lanes.predict(shown.result.model(), new, interval=0.9)
    np.testing.assert_allclose(pd.read_csv(io.BytesIO(downloads[0])), expected, rtol=1e-5)
    assert "west" in " ".join(page.tabs["own_data"].predictions.notes.lines)

    view.param.update(target="site", ood_column="")
    assert "%" in texts(show(page, "train").errors.table)[0]["accuracy"]


def test_inventions_are_drawn_as_they_come_and_one_click_trains_or_assesses_one(open_page):
    page = run_until(open_page("tab=own_data&data=multiplication&samples=200&seeds=1", search_seconds=3))
    mix, assessed = page.tabs["own_data"].mix, []
    mix.invent, page.state.assess = True, assessed.append
    page.state.find_mix()
    run_until(page, lambda: mix.inventions.table.rows)
    found = run_until(page).tabs["own_data"].mix.result
    assert [row["Definition"] for row in texts(mix.inventions.table)] == list(found.inventions)
    assert mix.inventions.curves.data.sizes["activation"] == len(found.inventions)

    mix.inventions.table.receive(["Train", best := found.inventions[0]])
    setup = page.state.setup
    assert (page.state.tab, setup.settings.data) == ("train", "multiplication")
    assert best in setup.settings.define and best in setup.define
    assert show(page, "own_data").mix.result is found
    mix.inventions.table.receive(["Assess", best])
    assert assessed == [best.split()[0]]
