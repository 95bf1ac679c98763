"""What docs/tutorial.md says that the page shows. Its Python is run with that of the other pages."""

import os
import subprocess
import sys
import zipfile

from tests.explorer.visiting import run_until, show
from tests.test_release import build_wheel


def test_the_tutorials_steps_give_what_it_says(open_page):
    page = open_page()
    state = page.state
    state.setup.change(seeds=1)  # a run is the same alone as among others

    def losses(*off):
        state.player.off = list(off)
        return [float(value) for _, value, _ in run_until(page).tabs["train"].curves.figures]

    state.player.pace = 1000
    losses()
    assert 0.01 < losses(0)[0] < 1 < losses(1)[0]
    state.setup.change(data="max")
    assert losses(1)[0] < 0.01 < 1 < losses(0)[0]
    state.setup.change(data="sin-plus-cos")
    inside, beyond, _ = losses()
    assert beyond > 100 * inside
    show(page, "eliminate").eliminate()
    assert "cut to Sine: 105 of 209" in run_until(page).tabs["eliminate"].status.text
    show(page, "discover").discover()
    assert run_until(page).tabs["discover"].result.formula == "sin(x1) + cos(x2)"


def test_the_page_opens_from_a_wheel_outside_the_checkout(tmp_path):
    with zipfile.ZipFile(build_wheel(tmp_path / "build")) as wheel:
        wheel.extractall(site := tmp_path / "site")
    code = "import lanes; print(lanes.__file__, lanes.explorer_view('tab=gallery').message)"
    printed = subprocess.check_output(
        [sys.executable, "-c", code], cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(site)}
    )
    assert str(site) in printed.decode() and "['', '']" in printed.decode()
