import base64
import io

import numpy as np
import pandas as pd
import pytest

import lanes

FRAME = pd.DataFrame({"secret": np.arange(40) / 3, "Nothing": np.arange(40) % 7, "y": np.arange(40) ** 1.5})
QUERY = "tab=own_data&epochs=1&seeds=1"


@pytest.fixture
def send(run_until):
    def send(page, content, size=None):
        view = run_until(page).tabs["own_data"]
        view.upload.receive({"number": 1, "name": "mine", "size": size or len(content)})
        view.upload.receive({"number": 1, "base64": base64.b64encode(content).decode()})
        run_until(page)
        return view

    return send


def test_the_recorded_choices_repeat_the_data_set(open_page, send, run_until):
    page, file = open_page(QUERY), io.BytesIO()
    with pd.ExcelWriter(file) as book:
        FRAME[:20].to_excel(book, sheet_name="Old")
        FRAME.to_excel(book, sheet_name="New")
    view = send(page, file.getvalue())
    view.sheet = "New"
    run_until(page)
    view.toggle(2, False)
    view.param.update(ood_column="Nothing", ood_side="high")
    view.train_on_table()
    data = run_until(page).state.setup.settings.data
    assert data.reading == {"sheet": "New", "inputs": ["secret"], "ood_column": "Nothing", "ood_side": "high"}
    assert lanes.read_data(file.getvalue(), **data.reading).digest == data.digest


def test_another_visitor_learns_nothing_of_an_upload(open_page, send, run_until):
    page = open_page(QUERY)
    assert "secret" in send(page, FRAME.to_csv().encode()).param["target"].objects
    other = run_until(open_page(QUERY, page.state.host)).tabs["own_data"]
    assert list(other.param["target"].objects) == list(other.param["ood_column"].objects) == [""]
    assert not other.preview.table


def test_the_hosts_limits_hold(open_page, send):
    page = open_page(QUERY, upload_mb=1, samples=100)
    assert "more than 100 rows" in send(page, pd.concat([FRAME] * 3).to_csv().encode()).table_verdict.lines[0]
    assert send(page, bytes(10), size=2_000_000).upload.received == 1
    assert "this server allows 1" in page.state.messages.line[1]
    assert send(page, bytes(1000), size=10).upload.received == 1
    assert "changed while it was being sent" in page.state.messages.line[1]


def test_any_header_row_and_the_separator_can_be_set_and_messages_name_them(open_page, send, run_until):
    page = open_page(QUERY)
    view = send(page, ("prose\n" * 39 + FRAME.to_csv(sep=":", index=False)).encode())
    view.param.update(separator=":", header_row="40")
    assert run_until(page).tabs["own_data"]._shown.data.schema.inputs == ("secret", "Nothing")
    for typed in "900", "third":
        view.header_row = typed
        run_until(page)
        assert "“Header row” is" in view.table_verdict.lines[0]
    view.param.update(header_row="40")
    run_until(page)
    view.param.update(ood_column="Nothing", ood_share=0.05)
    run_until(page)
    assert "“Share of rows”" in view.table_verdict.lines[0] and "ood_" not in view.table_verdict.lines[0]


def test_a_last_column_of_remarks_is_not_the_target(open_page, send):
    content = FRAME.assign(comment=["ok", "check"] * 20).to_csv(index=False).encode()
    view = send(open_page(QUERY), content)
    assert view.preview.roles == ["input", "input", "target", "left out"]
    assert "'comment', which seems to hold remarks. Choose with “Target”" in view.table_verdict.lines[1]
    assert lanes.read_data(content, **view._shown.data.reading).digest == view._shown.data.digest


def test_a_search_follows_second_thoughts(open_page, send, run_until):
    page = open_page(QUERY, search_seconds=600)
    view = send(page, FRAME.to_csv().encode())
    mix = view.mix

    def start():
        view.find_mix()
        run_until(page, lambda: mix._ranking.rows)

    start()
    view.toggle(2, False)
    run_until(page)
    assert not mix._ranking.rows and "data changed" in mix._words.lines[0] and view.offer() is None

    start()
    mix._ranking.receive(mix._ranking.rows[0]["name"])  # trains it, while the search goes on
    assert (page.state.tab, page.state.setup.settings.schedule) == ("train", "cosine")
    page.state.tab = "own_data"
    page.tick()
    assert mix._ranking.rows
    mix.progress.receive("cancel")
    run_until(page)
    assert "Stopped early" in mix._words.lines[0]
    assert view.offer().model.schema.inputs == ("secret",)
    page.state.tab = "train"
    page.state.setup.change(data="max", epochs=1)
    assert view.offer() is None
