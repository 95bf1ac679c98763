"""What a visitor does, on a page without a browser."""

import base64
import time

# Links to trainings that cost little. Discover is the tab with training controls that draws least.
QUICK = "data=sine&width=8&samples=300&epochs=6&seeds=2"
ENDLESS = "data=sine&width=8&samples=300&epochs=10000&patience=0&seeds=2&pace=200"
PLAIN = "&tab=discover"


def run_until(page, condition=None):
    """Draw frames, as a browser would ask for them, until a condition holds; by default until all is done."""
    deadline = time.monotonic() + 300
    while True:
        busy = page.tick()
        if condition() if condition else not busy:
            return page
        assert time.monotonic() < deadline, page.state.messages.line
        time.sleep(0.01)


def show(page, tab):
    page.shell.receive(["tab", tab])
    return run_until(page).tabs[tab]


def upload(page, content, name="mine", size=None):
    view = show(page, "own_data").table
    view.upload.receive({"number": 1, "name": name, "size": size or len(content)})
    view.upload.receive({"number": 1, "base64": base64.b64encode(content).decode()})
    run_until(page)
    return view


def type_activation(page, text, use=lambda name: None):
    page.dialog.open("", use)
    page.dialog.receive(["use", text, 1])
    return page.dialog.outcome


def texts(table):
    """A table's rows, each as the texts of its cells by heading."""

    def plain(cells):
        return [cell if isinstance(cell, str) else cell["text"] for cell in cells]

    return [dict(zip(plain(table.columns), plain(row["cells"]), strict=True)) for row in table.rows]


def pick(table, number):
    table.receive(["pick", table.rows[number]["key"]])
