"""A scatter plot of the enrolled faces on the first two principal components."""

import unicodedata
from collections.abc import Iterator

import numpy as np
from matplotlib.font_manager import findfont, get_font

from stream_pca.report import figures
from stream_pca.report.section import Section, get_sample_noun
from stream_pca.services.inspection import Inspection
from stream_pca.subspace.spectrum import concentration_ellipse

COLORS = ("#3b7ddd", "#e8821e", "#1fa27a", "#d9486b", "#9468d8", "#8a9a2b")
MARKERS = "o^"
"""With `COLORS`, these give a distinct style to each of twelve people."""

MAX_POINTS_PER_PERSON = 60
"""The ellipse is fitted to all of a person's faces regardless."""

MAX_LABEL_LENGTH = 12


def render_sections(inspection: Inspection, theme: figures.Theme) -> Iterator[Section]:
    """Yield the gallery section."""
    subspace, identities, title = inspection.subspace, inspection.identities, "The gallery"
    if not identities or subspace.n_components < 2:
        caption = "The model has yet to learn two components to draw it on."
        yield Section("gallery", title, caption if identities else "Nobody is enrolled yet.")
        return

    figure = figures.create_figure(3.8)
    axes = figures.add_axes(figure, theme, (0.06, 0.08, 0.66, 0.9))
    handles, labels = [], []
    footnotes: list[str] = []
    for index, identity in enumerate(identities):
        color, marker = COLORS[index % len(COLORS)], MARKERS[index // len(COLORS)]
        points = (identity.faces.embeddings - subspace.mean) @ subspace.components[:2].T
        outline = concentration_ellipse(points).outline(60)
        axes.fill(*outline.T, facecolor=(color, 0.09), edgecolor=(color, 0.8), linewidth=1)
        point_count = min(len(points), MAX_POINTS_PER_PERSON)
        sample = points[np.linspace(0, len(points) - 1, point_count, dtype=int)]
        handles += axes.plot(*sample.T, marker, color=color, markersize=4.5, markeredgewidth=0)
        if _can_render_label(identity.name):
            labels.append(identity.name)
        else:
            labels.append(f"#{len(footnotes) + 1}")
            footnotes.append(f" {labels[-1]} is {identity.name}.")
    axes.set(xticks=[], yticks=[])
    axes.spines["left"].set(visible=True, color=theme.noise)
    axes.set_xlabel("component 1", **theme.get_text_style())
    axes.set_ylabel("component 2", **theme.get_text_style())
    # The labels are set afterwards, since `legend` skips a label that starts with an underscore.
    legend = axes.legend(
        handles, ["-"] * len(labels), loc=(1, 0), frameon=False, handletextpad=0.1, markerscale=1.5
    )
    style = theme.get_text_style(color=theme.foreground, size=figures.FONT_SIZE_PT - 1)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, **style)

    caption = (
        f"Each dot is an enrolled {get_sample_noun(inspection.pipeline_config)}, placed by the two "
        "strongest components, and an ellipse marks where most of one person's fall. Ellipses may "
        "overlap without harm: two components show only "
        f"{subspace.variances[:2].sum() / subspace.total_variance:.0%} of the differences, and "
        "recognition uses far more."
    )
    if (person_count := inspection.person_count) > len(identities):
        caption += f" Shown are the {len(identities)} of {person_count:,} people with the most."
    image = figures.encode_figure(figure, "The gallery on the first two components")
    yield Section("gallery", title, caption + "".join(footnotes), (image,))


def _can_render_label(name: str) -> bool:
    """Return whether `name` is short, left-to-right and covered by the font's glyphs."""
    font = get_font(findfont(figures.FONT_FAMILY))
    return len(name) <= MAX_LABEL_LENGTH and all(
        font.get_char_index(ord(char)) and unicodedata.bidirectional(char) not in ("R", "AL")
        for char in name
    )
