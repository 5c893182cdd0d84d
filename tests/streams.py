"""Feed frames and photos to a `Recognizer` without threads."""

from stream_pca.records.images import Frame
from stream_pca.synthetic import render_portrait
from tests.scenes import FPS, render_frames


class ManualCamera:
    """A live source whose frames the test supplies."""

    def __init__(self, recognizer):
        self._services, self._frame_count = recognizer.services, 0
        self._services.model_loader.ensure_model_loaded()
        self.processor = self._services.ingestion.create_stream_processor("door")

    def process_images(self, images):
        """Return the decisions on `images`, without recording them."""
        decisions = []
        for image in images:
            gray = image[..., 1].copy()
            frame = Frame(self._frame_count / FPS, *gray.shape[::-1], gray.view, image.view)
            decisions += self.processor.process_frame(frame)
            self._frame_count += 1
        return decisions

    def play_segments(self, *segments):
        """Process and record the `segments` of `render_frames`. Return the sighted names."""
        self._services.model_cache.refresh()
        decisions = self.process_images(render_frames(*segments))
        return [event.name for event in self._services.recording.record_decisions(decisions)]


def record_portraits(recognizer, person, *shots, source="door"):
    """Return the sightings of one portrait per shot."""
    portraits = [render_portrait(person, shot) for shot in shots]
    return [event for image in portraits for event in recognizer.watch(image, source=source)]
