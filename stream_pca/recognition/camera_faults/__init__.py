"""Detects drift in the faces of one source, and names its probable cause."""
