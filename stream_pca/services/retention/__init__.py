"""Deletion by age and by size, and recovery from a wrong wall clock."""
