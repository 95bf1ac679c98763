"""A piece of the page that draws itself in the browser."""

import base64
import inspect
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar

from lanes.explorer.compat.component import PanelComponent

_SHARED = Path(__file__).parent, Path(inspect.getfile(PanelComponent)).parent


class Component(PanelComponent):
    """Fills its width, with no margin. What the browser sends goes to `on_message`, or its own `receive`."""

    __abstract = True

    assets: ClassVar[tuple[str, ...]]
    """Its scripts and styles, from beside its own file, or else from `widgets/` or `compat/`."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        folders = Path(inspect.getfile(cls)).parent, *_SHARED
        code: dict[str, list[str]] = {".js": [], ".css": []}
        for name in ("dom.js", "base.css", *cls.assets):
            file = next(folder / name for folder in folders if (folder / name).is_file())
            code[file.suffix].append(file.read_text(encoding="utf-8"))
        cls.set_code("\n".join(code[".js"]), code[".css"])

    def __init__(self, on_message: Callable[[Any], None] = lambda data: None, **params: Any) -> None:
        super().__init__(**({"margin": 0, "sizing_mode": "stretch_width"} | params))
        self._on_message = on_message

    def receive(self, data: Any) -> None:
        self._on_message(data)

    def send_file(self, name: str, content: bytes, **more: str) -> None:
        """For its script to `save`. Files travel over the page's connection, as Voilà has no other."""
        name = re.sub(r"[^\w.-]+", "-", name).strip("-.")
        self.send({"name": name, "base64": base64.b64encode(content).decode(), **more})
