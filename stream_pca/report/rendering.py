"""The order of the report's sections."""

from datetime import tzinfo

from stream_pca.report import eigenfaces, gallery, history, source_drift, spectra
from stream_pca.report.figures import DARK_THEME, LIGHT_THEME
from stream_pca.report.section import Section
from stream_pca.services.inspection import Inspection


def render_sections(
    inspection: Inspection, dark: bool = False, time_zone: tzinfo | None = None
) -> list[Section]:
    """Render every section as SVG with a transparent background. Thread-safe.

    Parameters
    ----------
    inspection : Inspection
        The result of `Recognizer.inspect`.
    dark : bool, default=False
        Whether to use the colors for a dark page.
    time_zone : tzinfo, optional
        The time zone of the captions. The default is local time.

    Returns
    -------
    list of Section
        In display order.
    """
    theme = DARK_THEME if dark else LIGHT_THEME
    return [
        *eigenfaces.render_sections(inspection, theme),
        *spectra.render_sections(inspection, theme),
        *gallery.render_sections(inspection, theme),
        *history.render_sections(inspection, theme, time_zone),
        *source_drift.render_sections(inspection, theme, time_zone),
    ]
