"""Retraining on a fleet's verdicts, and the promotion of its models."""
