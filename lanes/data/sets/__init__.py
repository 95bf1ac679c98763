"""The built-in data sets: functions, typed formulas, points in the plane, and real data."""
