"""Rivals, scores and timings for the benchmarks."""
