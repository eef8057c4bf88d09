"""Metrics, baselines, tuning and the report."""
