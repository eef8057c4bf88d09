"""Tracking human pose by tracking symmetric parts (Ramakrishna, Kanade and Sheikh, CVPR 2013)."""
