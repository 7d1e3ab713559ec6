"""Evaluation: metrics, intervals, curves, fault sweeps and splits."""
