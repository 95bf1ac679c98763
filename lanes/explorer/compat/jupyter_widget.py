"""The Jupyter widget that carries the page to the browser and back."""

from bokeh.core.serialization import Serializer
from bokeh.document import Document
from bokeh.document.events import DocumentChangedEvent, MessageSentEvent
from bokeh.model import Model
from bokeh.protocol.messages.patch_doc import patch_doc
from jupyter_bokeh.widgets import BokehModel
from traitlets import Bunch


class PageWidget(BokehModel):
    """`document` is the one for which Panel made `root`. The widget keeps the root in another, and must:
    Panel drops changes to its own document until a server has connected that."""

    def __init__(self, root: Model, document: Document) -> None:
        self._collected: list[DocumentChangedEvent] | None = None
        self._seen = False
        # Combining events drops the first of two messages sent while the kernel is busy.
        super().__init__(root, combine_events=False, _view_count=0)
        self.observe(self._catch_up, "_view_count")
        document.on_change(self._forward)

    def _forward(self, event: DocumentChangedEvent) -> None:
        """Downloads, and requests for an upload's pieces, are sent to Panel's document."""
        if isinstance(event, MessageSentEvent):
            self._document.callbacks.send_event(event.msg_data)

    def _catch_up(self, change: Bunch) -> None:
        """A later view, as after reloading the notebook, must not start from the page as it first was."""
        if change.new > change.old:
            if self._seen:
                self.update_from_model(self._model)
            self._seen = True

    def _sync_model(self, *message: object) -> None:
        """Answer the browser with one patch. Sent change by change, a frame is a hundred messages."""
        events: list[DocumentChangedEvent] = []
        self._collected = events
        try:
            super()._sync_model(*message)
        finally:
            self._collected = None
            if events:
                self._send_patch(events)

    def _document_patched(self, event: DocumentChangedEvent) -> None:
        if event.setter is self:
            return
        if self._collected is None:
            self._send_patch([event])
        else:
            self._collected.append(event)

    def _send_patch(self, events: list[DocumentChangedEvent]) -> None:
        models = self._document.models
        serializer = Serializer(references=models.synced_references, deferred=False)  # arrays go inline
        patch = patch_doc(patch_doc.create_header(), {}, {"events": serializer.encode(events)})
        models.flush_synced(lambda model: not serializer.has_ref(model))
        for part in (patch.header_json, patch.metadata_json, patch.content_json):
            self.send({"msg": "patch", "payload": part})
