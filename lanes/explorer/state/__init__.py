"""What one visitor has asked for and is shown, one subject a file. It knows no widget."""
