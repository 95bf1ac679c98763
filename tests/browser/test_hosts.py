"""The page under `lanes explore`, behind Panel's login, under Voilà and in a JupyterLab cell."""

import json
import re
import time
from xml.etree import ElementTree

import nbformat
import pandas as pd
import psutil
from playwright.sync_api import expect

from lanes.bench.browser import serve
from tests.browser.conftest import LONG_MS, ROOT, TINY

APP = ROOT / "app/explorer.py"
QUICK = f"data=max&{TINY}"
# The widget must not depend on winning a race with the timer that starts Panel's scripts.
SLOW_LOADER = """{
  const later = setTimeout
  window.setTimeout = (run, ms, ...more) => later(run, run?.name === "load_or_wait" ? 5000 : ms, ...more)
}"""


def wait_until(condition, failure):
    deadline = time.monotonic() + LONG_MS / 1000
    while not condition():
        assert time.monotonic() < deadline, failure
        time.sleep(0.1)


def test_the_heaviest_link_holds_up_nobody_and_ends_with_its_tab(visitor, visit, server):
    listening = [each for each in server.process.net_connections() if each.status == psutil.CONN_LISTEN]
    assert {each.laddr.ip for each in listening} == {"127.0.0.1"}
    logged, link = server.log, "tab=discover&model=ReLU(B)&width=1024&depth=16&seeds=1&samples=200000"
    heavy = visit(server).open(link).page
    expect(heavy.get_by_role("status")).to_contain_text("Starting")
    visitor.open(f"tab=discover&{TINY}&seed=7").finished()
    heavy.close()
    wait_until(lambda: server.process.cpu_percent(0.3) < 5, "the server is still at work")
    assert server.log == logged, "a visitor's leaving is no news"


def test_logging_in_leaving_and_a_silent_server(visit, tmp_path):
    (users := tmp_path / "users.json").write_text(json.dumps({"student": "open-sesame"}))
    command = [
        *("panel", "serve", str(APP), "--port={port}", "--address=127.0.0.1", "--log-level=debug"),
        *(f"--basic-auth={users}", f"--cookie-secret={'s' * 32}"),
        *("--unused-session-lifetime=3600000", "--check-unused-sessions=200"),
    ]
    with serve(command, "explorer") as server:
        visitor = visit(server)
        page = visitor.page
        page.route("https://**", lambda route: route.fulfill(body=""))  # Panel's login page asks for its logo
        page.goto(f"{server.url}?{QUICK}&tab=discover")
        page.locator("[name=username]").fill("student")
        page.locator("[name=password]").fill("open-sesame")
        visitor.faults.clear()
        with page.expect_navigation(timeout=LONG_MS):  # the first visit imports lanes
            page.keyboard.press("Enter")
        expect(page.get_by_role("status")).to_contain_text("Finished", timeout=LONG_MS)
        expect(page.get_by_label("Data set")).to_have_value("max")

        visitor.settle()
        server.process.suspend()
        try:
            page.get_by_label("Data set").select_option("xor")
            expect(silence := page.get_by_text("The server is not answering")).to_be_visible()
        finally:
            server.process.resume()
        expect(page).to_have_url(re.compile("data=xor"))
        expect(silence).to_be_hidden()

        assert "Discarding session" not in server.log
        page.goto("about:blank")
        wait_until(lambda: "Discarding session" in server.log, "a closed tab's session lives on")


def test_under_voila_scripts_files_and_the_link_come_another_way(visit):
    no_next_visitor = "--VoilaKernelManager.fill_delay=3600"
    command = [str(ROOT / "app/demo.py"), "--no-browser", "--port={port}", no_next_visitor]
    with serve(command, "", {"OMP_NUM_THREADS": "1"}) as server:
        visitor = visit(server).open(f"{QUICK}&off=1").finished()
        page = visitor.page
        expect(page.get_by_role("switch", name="Lane Sine")).not_to_be_checked()
        assert "weight" in pd.read_csv(visitor.download("Network", "Data as CSV"))
        assert ElementTree.parse(visitor.download("Loss", "Figure as SVG")).findall(".//{*}path")
        for title in "Eliminate", "Theory", "Data":  # between them they have every kind of Panel's widgets
            visitor.tab(title)
        visitor.upload("squares.csv", "\n".join(["x,y", *(f"{x},{x * x}" for x in range(50))]).encode())
        visitor.button("Train on this table").click()
        expect(page).to_have_url(re.compile("upload=squares.csv"))
        kernels = server.process.children()  # the visitor's, and perhaps one that waits for the next
        page.goto("about:blank")
        wait_until(lambda: psutil.wait_procs(kernels, timeout=0)[0], "a closed tab's kernel lives on")


def test_the_explorer_trains_in_a_jupyterlab_cell(visit, tmp_path):
    cell = nbformat.v4.new_code_cell(f"import lanes\nlanes.explorer_view({QUICK!r})")
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    nbformat.write(nbformat.v4.new_notebook(cells=[cell], metadata=kernel), tmp_path / "one.ipynb")
    command = [
        *("jupyterlab", str(tmp_path), "--no-browser", "--allow-root", "--port={port}"),
        *("--IdentityProvider.token=test", "--LabApp.news_url=None", "--LabApp.extension_manager=readonly"),
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    folders = {f"JUPYTER_{name}_DIR": str(tmp_path / name) for name in ("CONFIG", "RUNTIME")}
    with serve(command, "lab/tree/one.ipynb?token=test", folders) as server:
        visitor = visit(server, (1400, 900))
        page = visitor.page
        page.add_init_script(SLOW_LOADER)
        page.goto(server.url)
        page.get_by_text(re.compile(r"\| Idle")).wait_for(timeout=LONG_MS)
        page.locator(".jp-Cell .cm-content").first.click()
        page.keyboard.press("Control+Enter")
        loss = page.get_by_label("Test loss, seed 0")
        expect(page.get_by_text(re.compile("^Finished in"))).to_be_visible(timeout=LONG_MS)
        visitor.settle()
        before = loss.inner_text()
        page.get_by_label("Activation 1", exact=True).select_option("Tanh")
        expect(page.get_by_role("switch", name="Lane Tanh")).to_be_visible()
        expect(loss).not_to_have_text(before)
        assert "validation_curve" in visitor.download("Loss", "Data as CSV").read_text(encoding="utf-8")

        page.keyboard.press("Escape")
        page.get_by_role("button", name=re.compile("^Save")).click()
        page.get_by_text("Saving completed").wait_for()
        page.reload()
        expect(page.get_by_role("switch", name="Lane Tanh")).to_be_visible(timeout=LONG_MS)
        page.goto("about:blank")
