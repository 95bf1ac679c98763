"""The recipes of docs/contributing.md, followed to the letter in a copy of the package."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]

TRIAL = """
import json, numpy as np, lanes
from lanes.cli import build_parser
from lanes.sweeps.store.keys import configuration_key

x = np.linspace(0, 1, 200)[:, None]
data = lanes.make_data(x, 50 * x[:, 0] + 1000 * (np.arange(200) % 10 == 0))
result = lanes.train(data, "Identity", width=2, seeds=1, lr=0.01, epochs=30, robust=True)
model = result.model()
print(json.dumps({
    "flag": build_parser("train").parse_args(["train", "--robust"]).robust,
    "key": configuration_key(lanes.Settings().resolved().to_dict(), "", {}),
    "engine": result.engine,
    "middle": model.predict([[0.5]]).item(),
    "losses": [
        result.runs["test_loss"].item(),
        lanes.lane_ablation(model, data)["loss"][0].item(),
        np.abs(model.predict(data.test.x) - data.test.y).mean(),
    ],
}))
"""


def test_a_setting_and_a_task_each_take_one_addition(tmp_path):
    from lanes import Settings
    from lanes.sweeps.store.keys import configuration_key

    package = shutil.copytree(ROOT / "lanes", tmp_path / "lanes", ignore=shutil.ignore_patterns("*.nb?"))
    manual = (ROOT / "docs" / "contributing.md").read_text(encoding="utf-8")
    declaration = re.search(r"^robust: .*", manual, re.M)[0]
    task = re.search(r"^class AbsoluteError.*?(?=^```)", manual, re.M | re.S)[0]
    settings = package / "declarations" / "settings.py"
    text = settings.read_text(encoding="utf-8")
    settings.write_text(text.replace("# fmt: on", f"    {declaration}"), encoding="utf-8")
    with (package / "data" / "tasks.py").open("a") as file:
        file.write(task)

    found = json.loads(subprocess.check_output([sys.executable, "-c", TRIAL], cwd=tmp_path))
    assert found["flag"] is True
    assert found["key"] == configuration_key(Settings().resolved().to_dict(), "", {})
    assert found["engine"] == "torch"
    assert abs(found["middle"] - 25) < 10  # the median; least squares would give about 125
    assert max(found["losses"]) - min(found["losses"]) < 1e-3
