"""What the visitors of one process share: its limits, its queue and its memory."""
