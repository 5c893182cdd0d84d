"""Indexing, whitening, score calibration, clustering and drift detection for any vectors."""
