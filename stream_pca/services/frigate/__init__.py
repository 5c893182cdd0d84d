"""Sightings from the objects that Frigate tracks, and the names that it receives back."""
