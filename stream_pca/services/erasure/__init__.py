"""Erasure of all data about a person."""
