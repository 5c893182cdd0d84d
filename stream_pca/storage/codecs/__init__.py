"""Explicit mappings between records and their stored form."""
