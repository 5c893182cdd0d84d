"""Recognition in files, directories and streams."""
