"""Estimation and correction of the rotation and the aspect ratio of a source."""
