"""The page as a Jupyter widget that needs no internet."""

import base64
import itertools
from typing import Any

import panel as pn
from bokeh.document import Document
from bokeh.document.events import MessageSentEvent
from bokeh.models import ImportedStyleSheet
from panel.io.resources import CDN_DIST, DIST_DIR, LOCAL_DIST

_PAUSE = "setTimeout(load_or_wait, 100)\n}(window"


def in_kernel() -> bool:
    from IPython.core.getipython import get_ipython

    return hasattr(get_ipython(), "kernel")


def as_widget(view: pn.viewable.Viewable) -> Any:
    from jupyter_bokeh.widgets import BokehModel

    _load_scripts()
    document = Document()
    # `inline` covers Panel's scripts, but a widget still links its style sheets to a CDN. Panel looks each
    # one up in this cache first.
    pn.state._stylesheets[document] = _LocalSheets()
    root = view.get_root(document)
    # Combining events drops the first of two messages sent while the kernel is busy.
    widget = BokehModel(root, combine_events=False)
    shown = itertools.count()

    def forward(event: Any) -> None:
        """Panel sends downloads to `document`, but the widget keeps the root in one of its own. They cannot
        be one, as Panel drops changes to a document that no server has connected."""
        if isinstance(event, MessageSentEvent):
            widget._document.callbacks.send_event(event.msg_data)

    def catch_up(change: Any) -> None:
        """A later view, as after reloading the notebook, must not start from the page as it first was."""
        if change.new > change.old and next(shown):
            widget.update_from_model(root)

    document.on_change(forward)
    widget._view_count = 0
    widget.observe(catch_up, "_view_count")
    return widget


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
