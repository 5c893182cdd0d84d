"""The principal components as images, and the reconstruction of one face from them."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from matplotlib.figure import Figure

from stream_pca.pretrained import load_pretrained_model
from stream_pca.records.counts import format_count
from stream_pca.records.images import Vectors
from stream_pca.report.figures import WIDTH_IN, Theme, create_figure, encode_figure
from stream_pca.report.section import Section, get_sample_noun
from stream_pca.services.inspection import Inspection
from stream_pca.subspace import Subspace
from stream_pca.vision.embedders.pixels import PixelEmbedder
from stream_pca.vision.embedders.specs import PIXEL_IMAGE_PX

MAX_EIGENFACES = 15
RECONSTRUCTION_RANKS = (1, 5, 10, 25, 50, 100, 200)

IMAGE_SHAPE, PIXEL_COUNT = (PIXEL_IMAGE_PX, PIXEL_IMAGE_PX), PIXEL_IMAGE_PX**2
TILE_GAP_IN, LABEL_HEIGHT_IN = 0.08, 0.28


def render_sections(inspection: Inspection, theme: Theme) -> Iterator[Section]:
    """Yield the eigenfaces and, if the store contains a face, its reconstruction."""
    config = inspection.pipeline_config
    rows, noun = PixelEmbedder().embed_faces(inspection.chips), get_sample_noun(config)
    subspace, origin = _select_pixel_subspace(inspection, rows, noun)
    title = "Eigenimages" if config.cropped else "Eigenfaces"
    if not subspace.n_samples:
        yield Section("eigenfaces", title, f"No {noun} has been learned yet.")
        return

    components = subspace.components[:MAX_EIGENFACES]
    tiles = [("average", subspace.mean)]
    tiles += [(str(number), _scale_to_gray(row)) for number, row in enumerate(components, 1)]
    caption = f"The average of {origin}" + (
        f", then the {format_count(len(components), 'pattern')} of light and dark in which they "
        f"differ most. Any {noun} is that average plus some amount of each pattern, or component."
        if len(components)
        else f". Patterns appear beside it once there are two different {noun}s."
    )
    if not inspection.spec.is_image:
        kind = config.features.removesuffix("s")
        caption += f" The model does the same with {kind} features, which make no picture."
    label = f"The average {noun} and the first components"
    image = encode_figure(_draw_tile_grids(theme, (4, tiles)), label)
    yield Section("eigenfaces", title, caption, (image,))
    if len(rows) and len(components):
        yield _render_reconstruction(subspace, rows, noun, theme)


def _select_pixel_subspace(
    inspection: Inspection, rows: Vectors, noun: str
) -> tuple[Subspace, str]:
    """Return a subspace of pixels, and a description of its training data.

    If the store's embeddings are not images, the result is for display only.
    """
    subspace, is_image = inspection.subspace, inspection.spec.is_image
    if is_image and subspace.n_samples >= len(rows):
        return subspace, f"the {format_count(subspace.n_samples, noun)} learned"
    if len(rows) > MAX_EIGENFACES or inspection.pipeline_config.cropped or is_image:
        subspace = Subspace.create_empty(PIXEL_COUNT).update(rows, rank=RECONSTRUCTION_RANKS[-1])
        return subspace, f"this store's latest {format_count(len(rows), noun)}"
    model = load_pretrained_model()
    mean = cv2.resize(model.mean_face, IMAGE_SHAPE, interpolation=cv2.INTER_AREA).ravel()
    eigenfaces, variances = model.eigenfaces.reshape(-1, PIXEL_COUNT), model.eigenface_variances
    return Subspace.from_moments(
        mean, eigenfaces, variances, variances.sum(), model.sample_count
    ), (
        f"the {model.sample_count:,} built-in faces from Labeled Faces in the Wild "
        f"(until this store has {MAX_EIGENFACES + 1} of its own)"
    )


def _render_reconstruction(subspace: Subspace, rows: Vectors, noun: str, theme: Theme) -> Section:
    face = _select_representative_face(rows)
    projection, energy = subspace.transform(face[None])[0], np.sum((face - subspace.mean) ** 2)
    ranks = sorted({min(rank, len(projection)) for rank in RECONSTRUCTION_RANKS})
    fractions = [np.sum(projection[:rank] ** 2) / energy if energy else 1 for rank in ranks]
    thumbnails = [(str(rank), subspace.inverse_transform(projection[:rank])) for rank in ranks]
    images = []
    for rank, (_, reconstruction) in zip(ranks, thumbnails, strict=True):
        label = format_count(rank, "component")
        pair = [("original", face), (label, reconstruction)]
        figure = _draw_tile_grids(theme, (2, pair), (len(RECONSTRUCTION_RANKS), thumbnails))
        images.append(encode_figure(figure, label))
    caption = (
        f"One {noun}, put together from more and more components. The first gives "
        f"{fractions[0]:.0%} of what sets it apart from the average"
    )
    if len(ranks) > 1:
        caption += f", and {ranks[-1]} give {fractions[-1]:.0%}"
    caption += f". Each component takes one number, where the picture takes {PIXEL_COUNT:,}."
    return Section("rebuilt", f"One {noun}, rebuilt", caption, tuple(images))


def _scale_to_gray(component: Vectors) -> Vectors:
    """Map 0 to mid-gray. Extreme pixels fall outside 0..1, so that the rest keep their contrast."""
    scale = np.quantile(np.abs(component), 0.995) or np.abs(component).max()
    return np.asarray(0.5 + 0.5 * component / scale)


def _select_representative_face(rows: Vectors) -> Vectors:
    """Of the half of `rows` nearest the mean, select the 90th percentile of gradient magnitude.

    The maximum would select noise instead of sharpness.
    """
    distances = np.linalg.norm(rows - rows.mean(axis=0), axis=1)
    inliers = rows[np.argsort(distances)[: len(rows) // 2 + 1]]
    sharpness = np.abs(np.diff(inliers.reshape(-1, *IMAGE_SHAPE), axis=1)).sum(axis=(1, 2))
    return np.asarray(inliers[np.argsort(sharpness)[len(inliers) * 9 // 10]])


def _draw_tile_grids(theme: Theme, *grids: tuple[int, Sequence[tuple[str, Vectors]]]) -> Figure:
    """Stack `grids`. Each is a column count and its tiles, as (label, gray values in 0..1)."""
    figure, top = create_figure(), 0.0
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set_axis_off()
    figure.suppressComposite = True  # Otherwise the gaps between tiles are rasterized too.
    style = theme.get_text_style(ha="center", va="center")
    for column_count, tiles in grids:
        side = (WIDTH_IN - TILE_GAP_IN * (column_count - 1)) / column_count
        for start in range(0, len(tiles), column_count):
            for column, (label, tile) in enumerate(tiles[start : start + column_count]):
                left, gray = column * (side + TILE_GAP_IN), tile.reshape(IMAGE_SHAPE)
                extent = left, left + side, top + side, top
                axes.imshow(gray, "gray", vmin=0, vmax=1, extent=extent, interpolation="catrom")
                axes.text(left + side / 2, top + side + LABEL_HEIGHT_IN / 2, label, **style)
            top += side + LABEL_HEIGHT_IN
    axes.set(xlim=(0, WIDTH_IN), ylim=(top, 0))
    figure.set_figheight(top)
    return figure
