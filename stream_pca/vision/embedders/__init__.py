"""Embedders, which map aligned chips to vectors."""
