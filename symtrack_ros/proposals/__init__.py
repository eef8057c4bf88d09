"""Candidate locations for each part of each person (section 3.4)."""
