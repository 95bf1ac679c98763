"""From one activation to a report on how it does against others, over a fixed suite of tasks."""
