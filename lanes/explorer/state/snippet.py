"""Python that trains the run shown again."""

from lanes.data.dataset import Data
from lanes.explorer.state.live import Snapshot
from lanes.explorer.state.values import stated_values

_ELSEWHERE = ("data", "upload", "model", "seed")


def python_snippet(shown: Snapshot) -> str:
    """A script that leaves all seeds in `result`, and the very weights shown in `model`."""
    result, first = shown.result, shown.result.settings[0]
    where = f"engine={result.engine!r}, device={result.device!r}"
    arguments = [
        "data" if isinstance(first.data, Data) else repr(first.data),
        repr(first.model),
        *(f"{name}={value!r}" for name, value in stated_values(first).items() if name not in _ELSEWHERE),
        f"seeds=range({first.seed}, {first.seed + len(result.settings)})",
        where,
    ]
    lines = ["import lanes", ""]
    if isinstance(first.data, Data):
        lines += [f"data = {_reading(first.data)}", ""]
    lines += ["result = lanes.train(", *(f"    {each}," for each in arguments), ")", "print(result)", ""]
    if shown.at_best and not shown.edits:
        lines += [f"model = result.model({shown.run})  # seed {shown.settings.seed}, at its best epoch"]
    else:
        lines += [
            f"# Seed {shown.settings.seed} at epoch {shown.epoch}.",
            f"training = lanes.Training(result.settings, {where})",
        ]
        done = 0
        for edit in sorted(shown.edits, key=lambda edit: edit.epoch):
            lines += _steps(edit.epoch - done)
            lines += [
                "weights = training.weights(best=False)",
                f"weights[{edit.run}, {edit.place}] = {edit.value!r}  # changed by hand",
                "training.set_weights(weights)",
            ]
            done = edit.epoch
        lines += [*_steps(shown.epoch - done), f"model = training.result(best=False).model({shown.run})"]
    off = [shown.model.network.lane_names[lane] for lane in shown.off]
    source = "data" if isinstance(first.data, Data) else "result.settings[0].load_data()"
    lines += [f"print(lanes.lane_ablation(model, {source}{f', off={off!r}' if off else ''}).to_dataframe())"]
    return "\n".join(lines) + "\n"


def _steps(count: int) -> list[str]:
    return [f"for _ in range({count}):", "    training.step()"] if count else []


def _reading(data: Data) -> str:
    keywords = "".join(f", {name}={value!r}" for name, value in data.reading.items())
    return f"lanes.read_data({data.name!r}{keywords})  # the file that you uploaded"
