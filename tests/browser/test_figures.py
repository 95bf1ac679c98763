"""Figures saved as files, from Python and the command line."""

import asyncio
import re
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

import lanes
from lanes.models.activations import activation

SVG = "{http://www.w3.org/2000/svg}"


def test_panels_are_laid_out_and_names_stay_text(browser, tmp_path):
    x = np.linspace(0, 1, 40)[:, None]
    tables = [lanes.make_data(x, x[:, 0] ** n, name=f"<b>{n}</b> & co") for n in (1, 2, 3)]
    results = lanes.sweep(tables, "ReLU(B)", width=[2, 4], seeds=2, epochs=1, store=False)
    figure = lanes.plot(results, width=600)

    async def in_a_notebook():
        lanes.save_figure(figure, tmp_path / "losses.svg")

    with ThreadPoolExecutor(1) as thread:  # the tests' own browser has this thread's event loop
        thread.submit(asyncio.run, in_a_notebook()).result()
    root = ElementTree.parse(tmp_path / "losses.svg").getroot()
    texts = list(root.iter(f"{SVG}text"))
    assert {table.name for table in tables} <= {text.text for text in texts}
    legends = sorted({float(text.get("x")) for text in texts if text.text == "ReLU(B)"})
    assert legends == pytest.approx([260, 560], abs=20)  # at the right of two narrow panels and a wide one
    assert "svg" not in {getattr(part, "output_backend", None) for part in figure.references()}


def test_a_png_has_the_figures_size_and_colours(browser, tmp_path):
    model = lanes.Settings("max", width=4).build_model()
    lanes.save_figure(lanes.lane_ablation(model, "max"), tmp_path / "a.png", width=400, height=200, dpi=192)
    with Image.open(tmp_path / "a.png") as image:
        assert image.size == (800, 400)
        colours = {"#{:02X}{:02X}{:02X}".format(*rgb) for _, rgb in image.convert("RGB").getcolors(10**6)}
    assert activation("Sine").colour.upper() in colours


def test_the_command_line_draws_an_analysis_of_a_saved_model(browser, cli, tmp_path):
    lanes.save_model(lanes.Settings("max", width=4).build_model(), model := tmp_path / "m.safetensors")
    options = ("--data", "max", "--set", "off=ReLU", "resolution=8", "width=480", "height=384")
    done = cli("plot", "error_map", model, *options, "--figure", tmp_path / "e.pdf")
    assert done.status == 0, done.err
    pdf = (tmp_path / "e.pdf").read_bytes()
    assert re.findall(rb"/MediaBox \[0 0 (\d+) (\d+)", pdf) == [(b"360", b"288")]  # one page, in points
    assert b"/Font" in pdf
