"""HS3, the JSON standard for statistical models, as it is specified and as ROOT writes it."""

from likespec.io.hs3.document import hs3_document

__all__ = ["hs3_document"]
