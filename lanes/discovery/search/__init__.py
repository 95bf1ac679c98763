"""The search: its rows, its options, its budget and its rounds."""
