"""Whole bodies from the DBN's estimates: 3D from one camera, orientations, posture and capsules."""
