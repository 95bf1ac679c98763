"""Serves demo.ipynb with Voilà, set up to fetch nothing from outside. Further arguments are Voilà's."""

import os
import sys
from pathlib import Path

from voila.app import main

HERE = Path(__file__).resolve().parent
OPTIONS = [
    "--template=lanes",
    # This extension of Panel's is for JupyterLab, and fails to load in Voilà.
    "--VoilaConfiguration.extension_denylist=@pyviz/jupyterlab_pyviz",
    # A process that has imported and warmed everything waits for the next visitor.
    "--preheat_kernel=True",
    "--pool_size=1",
    "--VoilaKernelManager.fill_delay=5",  # until the page has opened, which needs the cores
    # A visitor whose tab vanished without a word leaves a kernel behind.
    "--MappingKernelManager.cull_idle_timeout=600",
    "--MappingKernelManager.cull_interval=60",
]

if __name__ == "__main__":
    folders = str(HERE / "jupyter"), os.environ.get("JUPYTER_PATH")
    os.environ["JUPYTER_PATH"] = os.pathsep.join(filter(None, folders))
    given = {argument.partition("=")[0] for argument in sys.argv[1:]}  # Voilà refuses an option given twice
    usual = [option for option in OPTIONS if option.partition("=")[0] not in given]
    main([str(HERE / "demo.ipynb"), *usual, *sys.argv[1:]])
