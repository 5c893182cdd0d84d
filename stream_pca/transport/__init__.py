"""Network clients and retry delays, shared by sources, sinks and the daemon."""
