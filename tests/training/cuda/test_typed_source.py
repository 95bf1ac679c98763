"""The CUDA source of typed activations, compiled for this machine, gives the true values and slopes."""

import subprocess

import numpy as np

from lanes.training.engines.cuda.maths import activation_code
from lanes.training.engines.cuda.source import read
from tests.models.test_true_values import CASES, EVERY_FUNCTION, Z, assert_true, truth

MAIN = """
int main() {
  float row[4];  // the activation's code, z and two parameters
  float4 results[4] = {};
  while (fread(row, sizeof row, 1, stdin)) {
    activate(row[0], make_float4(row[1], 0, 0, 0), row + 2, results);
    for (float4 result : results) fwrite(&result.x, sizeof(float), 1, stdout);
  }
}
"""


def test_published_activations_and_every_function(toolchain, tmp_path):
    texts = [*CASES[::2], *EVERY_FUNCTION]
    entries = [truth(text)[0] for text in texts]
    parts = (toolchain.host.HERE / "host.hpp").read_text(), read("waves.cuh")
    source = "\n".join([*parts, activation_code(entries), MAIN])
    command = [toolchain.host.COMPILER, "-std=c++20", "-w", "-x", "c++", "-", "-o", tmp_path / "activate"]
    subprocess.run(command, input=source.encode(), check=True)
    starts = [[*(start for _, start in entry.parameters), 0, 0][:2] for entry in entries]
    rows = np.float32([[code, z, *own] for code, own in enumerate(starts, 1) for z in Z])
    output = subprocess.check_output(
        tmp_path / "activate", input=rows.tobytes(), env={"REMOVED_BARRIER": "-1"}
    )
    found = np.frombuffer(output, np.float32).reshape(len(texts), len(Z), 4)
    for text, entry, own in zip(texts, entries, found, strict=True):
        assert_true(text, own.T[: 2 + len(entry.parameters)])
