"""Searches that end by themselves or by a count of fits, however busy the machine is."""

import threading

import lanes

AMPLE = 3600


def within_fits(data, fits, **options):
    cancel = threading.Event()
    return lanes.discover(
        data,
        seconds=AMPLE,
        cancel=cancel,
        observer=lambda now: now.networks > fits and cancel.set(),
        **options,
    )
