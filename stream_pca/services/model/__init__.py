"""The serving model: its cache, and the code that initializes, fits and repairs it."""
