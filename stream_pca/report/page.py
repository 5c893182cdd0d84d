"""The report as one self-contained HTML file."""

from base64 import b64encode
from html import escape
from importlib.resources import files
from pathlib import Path
from string import Template
from tempfile import TemporaryDirectory

from stream_pca.errors import UsageError
from stream_pca.recognizer import Recognizer
from stream_pca.records.counts import format_count
from stream_pca.records.store import StrPath
from stream_pca.report.rendering import render_sections
from stream_pca.report.section import Section, format_local_time, get_sample_noun
from stream_pca.services.inspection import Inspection

HTML_SUFFIXES = (".html", ".htm")


def write_report(recognizer: Recognizer, path: StrPath) -> None:
    """Write the report atomically. The file contains faces, so its mode is 0600.

    Parameters
    ----------
    recognizer : Recognizer
        Its model is inspected only after `path` has been validated.
    path : str or path
        The output file.

    Raises
    ------
    UsageError
        If `path` is not writable, is not a regular file, or is a non-empty file without an HTML
        suffix.
    """
    path = Path(path)
    try:
        # A mistyped path must not replace a device, a photo or the store.
        if path.exists() and not path.is_file():
            raise UsageError(f"{path} is not a regular file; use a path such as report.html")
        if path.exists() and path.stat().st_size and path.suffix.lower() not in HTML_SUFFIXES:
            raise UsageError(f"{path} exists and is not HTML; use a path such as report.html")
        with TemporaryDirectory(dir=path.parent, prefix=".stream-pca-") as staging_directory:
            staged_path = Path(staging_directory) / "report.html"
            staged_path.touch(0o600)
            html = _render_page(recognizer.inspect(), recognizer.services.clock())
            staged_path.write_text(html, "utf-8", "backslashreplace")
            staged_path.replace(path)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None


def _render_page(inspection: Inspection, now: float) -> str:
    generation, sources = inspection.drift.history[-1], inspection.drift.sources
    spectrum, config = generation.spectrum, inspection.pipeline_config
    statistics = {
        f"{get_sample_noun(config)}s learned": f"{spectrum.samples:,}",
        "people enrolled": f"{inspection.person_count:,}",
        "components above noise": f"{spectrum.above_edge} of {len(spectrum.variances)}",
        "variance explained": f"{spectrum.explained_variance:.0%}",
    }
    drifting = [f"{source.source} ({source.cause})" for source in sources if source.drifting]
    badge = ""
    if drifting:
        summary = escape(drifting[0]) if len(drifting) == 1 else f"{len(drifting):,} sources"
        badge = f'<a class="badge alarm" href="#source-1">Drifting: {summary}</a>'
    elif stable_count := sum(source.drifting is False for source in sources):
        summary = format_count(stable_count, "source is", "sources are")
        badge = f'<p class="badge">{summary} steady</p>'
    items = (f"<div><dt>{name}</dt><dd>{value}</dd></div>" for name, value in statistics.items())
    return Template((files(__package__) / "page.html").read_text("utf-8")).substitute(
        subtitle=escape(f"Generation {generation.id} · {config} · {format_local_time(now)}"),
        badge=badge,
        statistics="".join(items),
        sections="\n".join(map(_format_section, render_sections(inspection))),
    )


def _format_section(section: Section) -> str:
    initial_index, last_index = len(section.images) // 2, len(section.images) - 1
    figure = "".join(
        f'<img alt="{escape(image.label)}"{" hidden" * (index != initial_index)} '
        f'src="data:{image.media_type};base64,{b64encode(image.data).decode()}">'
        for index, image in enumerate(section.images)
    )
    if last_index > 0:
        figure += (
            f'<input type="range" max="{last_index}" value="{initial_index}" '
            'aria-label="Components">'
        )
    return (
        f'<section id="{section.id}"><h2>{escape(section.title)}</h2>'
        f"<figure>{figure}</figure><p>{escape(section.caption)}</p></section>"
    )
