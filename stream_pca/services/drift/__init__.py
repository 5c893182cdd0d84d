"""The camera fault monitor of each source, and its stored checkpoint."""
