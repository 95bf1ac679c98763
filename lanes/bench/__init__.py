"""Benchmarks: one module a section, each with `measure(quick)`, which yields its figures."""
