"""Classify or regress on any table with one small pre-trained network."""

__version__ = "0.1.0"
