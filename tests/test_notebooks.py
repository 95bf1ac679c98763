"""The notebooks run from top to bottom, and so does each of their controls."""

import ast
import os
from pathlib import Path

import nbformat
import pytest
from jupyter_client import AsyncKernelManager
from jupyter_core.utils import run_sync
from nbclient import NotebookClient

import lanes

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
FIGURE = "application/vnd.bokehjs_exec.v0+json"
WIDGET = "application/vnd.jupyter.widget-view+json"

# Presses each button, and moves each function's last control on by one.
USE_THE_CONTROLS = """
import ipywidgets

for _function in list(globals().values()):
    if not isinstance(getattr(_function, "widget", None), ipywidgets.interactive):
        continue
    _control = _function.widget.kwargs_widgets[-1]
    if _function.widget.manual:
        _function.widget.manual_button.click()
    elif isinstance(_control, ipywidgets.SelectMultiple):
        _control.index = (0,)
    elif hasattr(_control, "options"):
        _control.index = (_control.index + 1) % len(_control.options)
    else:
        _control.value = _control.max
"""


def test_there_are_six():
    assert len(NOTEBOOKS) == 6


@each_notebook
def test_a_notebook_is_stored_without_outputs_and_uses_only_the_public_api(path):
    notebook = nbformat.read(path, 4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs for cell in cells)
    assert "widgets" not in notebook.metadata
    code = "\n".join(cell.source for cell in cells)
    assert "from lanes" not in code
    attributes = [node for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Attribute)]
    assert {node.attr for node in attributes if ast.unparse(node.value) == "lanes"} <= set(lanes.__all__)


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    """The notebooks share one kernel, since importing the libraries takes longer than most of them do."""
    manager = AsyncKernelManager()
    environment = os.environ | {"OMP_NUM_THREADS": "1", "IPYTHONDIR": str(tmp_path_factory.mktemp("ipython"))}
    run_sync(manager.start_kernel)(env=environment)
    yield manager
    run_sync(manager.shutdown_kernel)(now=True)


@each_notebook
def test_a_notebook_and_its_controls_run(path, kernel, tmp_path):
    notebook = nbformat.read(path, 4)
    for cell in notebook.cells:
        if "parameters" in cell.metadata.get("tags", ()):
            cell.source = "SEEDS, EPOCHS = 3, 1"
    notebook.cells.append(nbformat.v4.new_code_cell(USE_THE_CONTROLS))
    afresh = f"%reset -f\n%cd -q {tmp_path}\n__import__('bokeh.io').io.reset_output()"
    notebook.cells.insert(0, nbformat.v4.new_code_cell(afresh))
    client = NotebookClient(notebook, kernel, timeout=600, startup_timeout=300)
    try:
        client.execute()
    finally:
        client.kc.stop_channels()

    # A client that is asked to collect a widget's output answers in the middle of a cell, and can hang.
    assert bool(client.comm_objects) == ("lanes.interact" in path.read_text(encoding="utf-8"))
    assert not any(hasattr(widget, "parent_header") for widget in client.comm_objects.values())
    assert not [output for cell in notebook.cells for output in cell.get("outputs", ()) if "ename" in output]
    for cell in notebook.cells[:-1]:
        if cell.cell_type == "code" and "show(" in cell.source:
            assert FIGURE in kinds(cell.outputs, client.widget_state), cell.source


def kinds(outputs, widgets):
    """The types of data in these outputs, and in those of the widgets that they show."""
    for output in outputs:
        yield from (data := output.get("data", {}))
        for child in widgets[data[WIDGET]["model_id"]].get("children", ()) if WIDGET in data else ():
            yield from kinds(widgets[child.removeprefix("IPY_MODEL_")].get("outputs", ()), widgets)
