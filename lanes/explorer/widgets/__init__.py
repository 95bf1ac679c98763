"""The pieces that tabs are made of, each beside its script and style."""
