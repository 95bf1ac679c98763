"""The page behind Panel's login, and in a JupyterLab cell."""

import json
import re
from pathlib import Path

import nbformat
from playwright.sync_api import expect

from lanes.bench.browser import serve

APP = Path(__file__).parents[2] / "app/explorer.py"
QUICK = "data=max&width=8&samples=300&epochs=5&seeds=2"
# The widget must not depend on winning a race with the timer that starts Panel's scripts.
SLOW_LOADER = """{
  const later = setTimeout
  window.setTimeout = (run, ms, ...more) => later(run, run?.name === "load_or_wait" ? 5000 : ms, ...more)
}"""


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
        page.goto(f"{server.url}?{QUICK}")
        page.locator("[name=username]").fill("student")
        page.locator("[name=password]").fill("open-sesame")
        visitor.faults.clear()
        page.keyboard.press("Enter")
        expect(page.get_by_role("status")).to_contain_text("Finished")
        expect(page.get_by_label("Data set")).to_have_value("max")

        assert "Discarding session" not in server.log
        page.goto("about:blank")
        for _ in range(600):
            if "Discarding session" not in server.log:
                page.wait_for_timeout(100)
        assert "Discarding session" in server.log

        visitor.open(QUICK).settle()
        server.process.suspend()
        try:
            page.get_by_label("Data set").select_option("xor")
            expect(silence := page.get_by_text("The server is not answering")).to_be_visible()
        finally:
            server.process.resume()
        expect(page).to_have_url(re.compile("data=xor"))
        expect(silence).to_be_hidden()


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
        visitor = visit(server, (1920, 1080))
        page = visitor.page
        page.add_init_script(SLOW_LOADER)
        page.goto(server.url)
        page.get_by_text(re.compile(r"\| Idle")).wait_for()
        page.locator(".jp-Cell .cm-content").first.click()
        page.keyboard.press("Control+Enter")
        loss = page.get_by_label("Test loss, seed 0")
        expect(page.get_by_text(re.compile("^Finished in"))).to_be_visible()
        visitor.settle()
        before = loss.inner_text()
        page.get_by_label("Activation 1").select_option("Tanh")
        expect(page.get_by_role("switch", name="Lane Tanh")).to_be_visible()
        expect(loss).not_to_have_text(before)
        assert "validation_curve" in visitor.download("Loss", "Data as CSV").read_text(encoding="utf-8")

        page.keyboard.press("Escape")
        page.get_by_role("button", name=re.compile("^Save")).click()
        page.get_by_text("Saving completed").wait_for()
        page.reload()
        expect(page.get_by_role("switch", name="Lane Tanh")).to_be_visible()
        page.goto("about:blank")
