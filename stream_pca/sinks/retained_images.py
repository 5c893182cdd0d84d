"""Keeps the retained image of each source identical to the one in the store."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from stream_pca.records.receivers import AlertImage
from stream_pca.sinks.base import ImageLoader
from stream_pca.sinks.topics import parse_entity

_ID_TOPIC_SUFFIX = "_id"


class ImageUpdate(NamedTuple):
    """Retained payloads by topic, and the time after which the broker must discard them."""

    payloads: dict[str, bytes]
    expiry_s: float | None


class RetainedImages:
    """Tracks which sighting each image topic shows. Not thread-safe.

    The sighting's id is retained beside its image, so that a later process can verify the image.
    An image that cannot be verified is cleared.
    """

    def __init__(self, load_image: ImageLoader | None) -> None:
        self._load_image = load_image
        self._sighting_ids: dict[str, int] = {}
        """By image topic. 0 for none."""

    def replace_image(self, topic: str, image: AlertImage | None) -> ImageUpdate:
        """Return the update that publishes `image`, or that clears `topic` for None."""
        self._sighting_ids[topic] = image.sighting_id if image else 0
        if image is None:
            return ImageUpdate({topic: b"", topic + _ID_TOPIC_SUFFIX: b""}, None)
        payloads = {topic + _ID_TOPIC_SUFFIX: b"%d" % image.sighting_id, topic: image.jpeg}
        return ImageUpdate(payloads, image.expires_in_s)

    def adopt_images(self, retained: Mapping[str, bytes]) -> None:
        """Track the images in a broker's listing, unless their topics are tracked already."""
        for topic in retained:
            if parse_entity(topic).kind == "image" and not topic.endswith("/config"):
                image_topic = topic.removesuffix(_ID_TOPIC_SUFFIX)
                digits = retained.get(image_topic + _ID_TOPIC_SUFFIX, b"")
                is_valid = digits.isdigit() and len(digits) <= 18  # It must fit a BIGINT.
                self._sighting_ids.setdefault(image_topic, int(digits) if is_valid else 0)

    def compute_updates(
        self, retained: Mapping[str, bytes], is_stale: Callable[[str], bool]
    ) -> list[ImageUpdate]:
        """Return the updates that make `retained` agree with the store."""
        updates = []
        for topic, sighting_id in self._sighting_ids.items():
            image = None
            if sighting_id and self._load_image and not is_stale(topic):
                image = self._load_image(sighting_id)
            update = self.replace_image(topic, image)
            if any(retained.get(each, b"") != data for each, data in update.payloads.items()):
                updates.append(update)
        return updates
