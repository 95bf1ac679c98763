"""The page as a Jupyter widget that needs no internet."""

import base64
import sys
from typing import Any

import panel as pn
from bokeh.document import Document
from bokeh.models import ImportedStyleSheet
from panel.io.resources import CDN_DIST, DIST_DIR, LOCAL_DIST

_PAUSE = "setTimeout(load_or_wait, 100)\n}(window"


def in_kernel() -> bool:
    from IPython.core.getipython import get_ipython

    return hasattr(get_ipython(), "kernel")


def as_widget(view: pn.viewable.Viewable, with_scripts: bool = True) -> Any:
    from lanes.explorer.compat.jupyter_widget import PageWidget  # a server has no use for Jupyter's libraries

    if "google.colab" in sys.modules:  # which otherwise shows only ipywidgets' own widgets
        sys.modules["google.colab"].output.enable_custom_widget_manager()
    if with_scripts:
        _load_scripts()
    document = Document()
    # `inline` covers Panel's scripts, but a widget still links its style sheets to a CDN. Panel looks each
    # one up in this cache first.
    pn.state._stylesheets[document] = _LocalSheets()
    return PageWidget(view.get_root(document), document)


def _load_scripts() -> None:
    """Panel runs its scripts after a pause. A widget that arrives within it finds no Bokeh, and gives up."""
    from IPython.display import publish_display_data
    from IPython.utils.capture import capture_output

    with capture_output(stdout=False, stderr=False) as captured:
        pn.extension(comms="ipywidgets", inline=True)
    for output in captured.outputs:
        data = {
            kind: content.replace(_PAUSE, "load_or_wait()\n}(window") if isinstance(content, str) else content
            for kind, content in output.data.items()
        }
        publish_display_data(data, output.metadata)


class _LocalSheets(dict):
    """Answers for any of Panel's style sheets with the installed file, as a data URL."""

    def __bool__(self) -> bool:
        return True  # Panel does not ask an empty cache

    def __contains__(self, url: Any) -> bool:
        if not super().__contains__(url) and url.startswith((CDN_DIST, LOCAL_DIST)):
            file = DIST_DIR / url.removeprefix(CDN_DIST).removeprefix(LOCAL_DIST).partition("?")[0]
            if file.is_file():
                content = base64.b64encode(file.read_bytes()).decode()
                self[url] = ImportedStyleSheet(url=f"data:text/css;base64,{content}")
        return super().__contains__(url)
