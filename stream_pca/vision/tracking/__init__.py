"""Face tracking in video. `video.VideoTracker` combines the modules of this package."""
