"""The files and the store that the examples in the manual refer to."""

from stream_pca import Recognizer
from stream_pca.synthetic import render_portrait
from tests.docs.pages import Page
from tests.scenes import ANA, BEN, CY, DEE, render_scene, save_image, write_clip
from tests.web.harness import store_unclear_sighting

STRANGER_ID = 17
"""The id of the group of strangers in the examples."""

PHOTO_PERSON_COUNT = 3
"""The minimum for `evaluate`."""


def create_workspace(directory):
    """Write the media, `home.yaml`, and a store with Ana, Ben and the stranger `STRANGER_ID`."""
    for name, person in (("Ana", ANA), ("Ben", BEN)):
        for shot in range(3):
            save_image(directory / f"family/{name}/{shot}.jpg", render_portrait(person, shot))
    for person in range(1, PHOTO_PERSON_COUNT + 1):
        for shot in range(2):
            save_image(directory / f"photos/{person}/{shot}.jpg", render_portrait(person, shot))
    save_image(directory / "ana.jpg", render_portrait(ANA, 4))
    save_image(directory / "party.jpg", render_scene(ANA, BEN))
    for name in ("visitor.jpg", "uploads/visitor.jpg", "archive/visitor.jpg"):
        save_image(directory / name, render_portrait(CY, 4))
    write_clip(directory / "ana-at-the-door.mp4", (0.8, ANA))
    write_clip(directory / "clip.mp4", (0.8, ANA, DEE))
    write_clip(directory / "recordings/door.mp4", (0.8, BEN))

    blocks = Page("docs/getting-started.md").list_blocks()
    (directory / "home.yaml").write_text(next(b.code for b in blocks if b.language == "yaml"))

    with Recognizer(directory / "store", features="gradients") as recognizer:
        recognizer.enroll_folder(directory / "family")
        list(recognizer.watch(render_portrait(ANA, 4), source="door"))
        while recognizer.newest_event_id() < STRANGER_ID - 1:
            store_unclear_sighting(recognizer)
        list(recognizer.watch(render_portrait(CY, 5), source="door"))
        assert [group.id for group in recognizer.strangers()] == [STRANGER_ID]
