"""Figures of the model and of each source's drift, for the HTML report and the web page."""

from stream_pca.report.page import write_report
from stream_pca.report.rendering import render_sections
from stream_pca.report.section import Section, SectionImage

__all__ = ["Section", "SectionImage", "render_sections", "write_report"]
