"""Export of all that the store holds about one person, as a ZIP archive."""
