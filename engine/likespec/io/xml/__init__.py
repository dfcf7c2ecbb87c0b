"""HistFactory's XML files and the ROOT histograms that they name."""

from likespec.io.xml.document import xml_document

__all__ = ["xml_document"]
