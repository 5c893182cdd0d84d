"""Face detectors: the cascade, YuNet, and the adapter for a user's own."""
