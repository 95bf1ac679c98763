"""docs/tutorial.md, step by step, on a wheel that is installed outside the checkout."""

import os
import re
import subprocess
import sys

from playwright.sync_api import expect

from lanes.bench.browser import serve
from tests.test_docs import ROOT, blocks
from tests.test_release import build_wheel


def test_the_tutorial_works_as_written(visit, tmp_path, monkeypatch):
    site, home = tmp_path / "site", tmp_path / "home"
    install = ["-m", "pip", "install", "--no-deps", "--no-index", "--no-compile", "--target", site]
    subprocess.run([sys.executable, *install, build_wheel(tmp_path / "build")], check=True)
    home.mkdir()
    monkeypatch.chdir(home)
    outside = {"PYTHONPATH": str(site), "OMP_NUM_THREADS": "1"}

    code = "\n".join([*blocks(ROOT / "docs/tutorial.md", "python"), "print(lanes.__file__)"])
    ran = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | outside, capture_output=True, text=True
    )
    assert ran.returncode == 0 and str(site) in ran.stdout, ran.stderr

    with serve(["lanes", "explore", "--no-browser", "--port={port}"], environment=outside) as server:
        visitor = visit(server).open()
        page = visitor.page

        def loss_without(lane):
            switch = page.get_by_role("switch", name=f"Lane {lane}")
            switch.click()
            loss = float(page.get_by_label("Test loss, seed 0, 1 off").inner_text())
            switch.click()
            page.get_by_label("Test loss, seed 0", exact=True).wait_for()
            return loss

        def train_on(name):
            page.get_by_label("Data set", exact=True).select_option(name)
            expect(page).to_have_url(re.compile(f"data={name}&"))
            visitor.settle()

        expect(page.get_by_role("status")).to_contain_text("Finished")
        assert 0.01 < loss_without("ReLU") < 1 < loss_without("Sine")
        train_on("max")
        assert loss_without("Sine") < 0.01 < 1 < loss_without("ReLU")
        train_on("sin-plus-cos")
        inside, beyond = (page.get_by_label(name, exact=True) for name in ("Test loss, seed 0", "OOD loss"))
        assert float(beyond.inner_text()) > 100 * float(inside.inner_text())
        for step, outcome in (("Eliminate", "cut to Sine: 105 of 209"), ("Discover", "sin(x1) + cos(x2)")):
            visitor.tab(step)
            visitor.button(step).click()
            expect(page.get_by_text(outcome).filter(visible=True).first).to_be_visible()
        page.goto("about:blank")
