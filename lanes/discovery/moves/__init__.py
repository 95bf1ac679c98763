"""The ways in which the search changes a formula or proposes a new one."""
