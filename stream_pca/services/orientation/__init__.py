"""The stage that corrects the rotation and the aspect ratio of a source."""
