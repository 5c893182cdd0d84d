"""The use cases behind `Recognizer`. All are synchronous, and none starts a thread."""
