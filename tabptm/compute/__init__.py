"""Threads, devices, compilation and linear algebra: what the method stands on."""
