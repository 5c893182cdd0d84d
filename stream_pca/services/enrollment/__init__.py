"""Enrollment of people from photos, videos and directories."""
