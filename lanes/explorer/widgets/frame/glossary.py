"""The page's own words, explained under Help."""

from lanes.models.layouts import LAYOUTS

GLOSSARY = {
    "Words": {
        "Lane": "A stack of layers with its own activation. Lanes side by side do not mix until they end.",
        "Module": "A group of lanes side by side. Each of them reads all of the module before.",
        "Seed": "Decides a run's first weights and its batches. Several are trained, because luck matters.",
        "Epoch": "One pass over the training samples.",
        "Validation": "Samples that only choose the best epoch. A finished run is shown at that epoch.",
        "Test": "Samples that neither train nor choose, from the same range as the training samples.",
        "OOD": "Out of distribution: samples from beyond the training range, which test extrapolation.",
        "Ablation": "Switching a lane off, without retraining, to see what is lost.",
        "Lane-Loss": "A penalty that pushes each module to rely on one lane, so that the others can be cut.",
    },
    "Layouts": {
        f"{layout.title} ({code})": f"{layout.summary.capitalize()}." for code, layout in LAYOUTS.items()
    },
    "Tips": {
        "To watch": "Press Play once a run has finished, or set a Pace under More.",
        "To look closer": "Point at a square or an edge of the network, or tap it.",
        "To change a weight": "Press Edit weights under the network, pick an edge, type, and press Play.",
        "On a touch screen": "Tap a control's label to read what it does.",
        "To try your own": "Every activation menu ends in “Your own…”. Inside shows what it learns.",
        "To undo": "The browser's Back returns to the settings before.",
        "On a projector": "Zoom the browser in. The page rearranges itself.",
    },
}
