"""Runs sources through the pipeline, in this process or in workers."""
