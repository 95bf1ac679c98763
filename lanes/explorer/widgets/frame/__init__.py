"""What surrounds every tab: the header, the controls and their dialogs."""
