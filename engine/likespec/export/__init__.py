"""Other programs' models as specs, and specs as other programs' models."""

from likespec.export.conversion import Conversion
from likespec.export.hs3.document import to_hs3
from likespec.export.pyhf.workspace import to_pyhf
from likespec.export.spec_file import to_spec

__all__ = ["Conversion", "to_hs3", "to_pyhf", "to_spec"]
