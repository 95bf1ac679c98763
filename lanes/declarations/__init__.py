"""Settings, each declared once. Nothing here is slow to import, since `lanes train --help` reads it."""
