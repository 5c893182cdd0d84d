"""The rules of face recognition: templates, thresholds, decisions and camera faults. No I/O."""
