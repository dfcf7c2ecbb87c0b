"""HistFactory's XML as a tree of elements that know their lines. No entity is expanded and no DTD is fetched."""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from xml.sax import SAXParseException
from xml.sax.handler import ContentHandler, feature_external_ges
from xml.sax.xmlreader import AttributesImpl

from defusedxml import DefusedXmlException
from defusedxml.expatreader import create_parser

from likespec.io.data.files import DataFiles
from likespec.io.data.text import MIB, check_size
from likespec.problems import InputError, Place, Problems, mistake, suggest

MAX_XML_BYTES = 8 * MIB

_HISTOGRAM = "InputFile HistoPath HistoName"
_VARIED = "InputFile HistoFileHigh HistoPathHigh HistoNameHigh HistoFileLow HistoPathLow HistoNameLow"
# The attributes and the children of each element.
_GRAMMAR = {
    "Combination": ("OutputFilePrefix Mode", "Function Input Measurement"),
    "Function": ("Name Expression Dependents", ""),
    "Input": ("", ""),
    "Measurement": ("Name Lumi LumiRelErr BinLow BinHigh Mode ExportOnly", "POI ParamSetting ConstraintTerm Asimov"),
    "POI": ("", ""),
    "ParamSetting": ("Val Const", ""),
    "ConstraintTerm": ("Type RelativeUncertainty", ""),
    "Asimov": ("Name FixParams", ""),
    "Channel": (f"Name {_HISTOGRAM}", "Data StatErrorConfig Sample"),
    "Data": (f"Name {_HISTOGRAM}", ""),
    "StatErrorConfig": ("RelErrorThreshold ConstraintType", ""),
    "Sample": (f"Name NormalizeByTheory {_HISTOGRAM}", "StatError HistoSys OverallSys ShapeSys NormFactor ShapeFactor"),
    "StatError": (f"Activate {_HISTOGRAM}", ""),
    "HistoSys": (f"Name {_VARIED}", ""),
    "OverallSys": ("Name High Low", ""),
    "ShapeSys": (f"Name ConstraintType {_HISTOGRAM}", ""),
    "NormFactor": ("Name Val High Low Const", ""),
    "ShapeFactor": (f"Name Const {_HISTOGRAM}", ""),
}
_COMMENT_OR_ENTITY = re.compile(r"<!--.*?(?:-->|\Z)|&(?!(?:amp|lt|gt|quot|apos);)(\w[\w.-]*);", re.DOTALL)
_NO_ENTITIES = "XML entities are never expanded"


@dataclass(slots=True)
class Element:
    tag: str
    attributes: dict[str, str]
    place: Place
    children: list["Element"] = field(default_factory=list)
    pieces: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "".join(self.pieces).strip()

    @property
    def words(self) -> list[str]:
        """ROOT splits at spaces alone, so a name that touches a line break or a tab matches nothing."""
        return "".join(self.pieces).split(" ")

    @property
    def name(self) -> str:
        if "`" in (name := self.get("Name")):
            raise self.mistake("a name cannot hold a backquote")
        return name

    def all(self, tag: str) -> list["Element"]:
        return [child for child in self.children if child.tag == tag]

    def mistake(self, message: str, hint: str | None = None) -> InputError:
        return mistake(self.place, message, hint)

    def get(self, key: str, default: str | None = None) -> str:
        """An empty attribute counts as none, because ROOT writes those that are not set that way."""
        value = self.attributes.get(key, "").strip() or default
        if value is None:
            raise self.mistake(f"<{self.tag}> needs the attribute '{key}'")
        return value

    def number(self, key: str, default: str | None = None) -> float:
        text = self.get(key, default)
        try:
            if math.isfinite(value := float(text)):
                return value
        except ValueError:
            pass
        raise self.mistake(f"'{key}' of <{self.tag}> must be a number, not '{text[:60]}'")

    def choice(self, key: str, valid: Collection[str], default: str | None = None) -> str:
        text = self.get(key, default)
        for choice in valid:
            if choice.lower() == text.lower():
                return choice
        raise self.mistake(f'{key}="{text[:60]}" of <{self.tag}> is not supported', f"choose from {', '.join(valid)}")

    def flag(self, key: str) -> bool:
        return self.choice(key, ("True", "False"), "False") == "True"


class _Builder(ContentHandler):
    def __init__(self, file: str, text: str, root: str) -> None:
        super().__init__()
        # An external DTD is allowed to be named, as every file does, but it is not read.
        self.parser = create_parser(forbid_entities=True, forbid_external=False)
        self.parser.setFeature(feature_external_ges, False)
        self.parser.setContentHandler(self)
        self._file, self._text, self._root = file, text, root
        self.open = [Element("", {}, Place(file))]
        self.problems = Problems()

    def here(self) -> Place:
        column = (self.parser.getColumnNumber() or 0) + 1
        return Place(self._file, self.parser.getLineNumber(), column, source=self._text)

    def startElement(self, name: str, attrs: AttributesImpl) -> None:
        parent, element = self.open[-1], Element(name, dict(attrs.items()), self.here())
        if not parent.tag and name != self._root:
            hint = "name the top-level file, which lists the channels" if name == "Channel" else None
            raise element.mistake(f"this file must hold HistFactory's <{self._root}>, not <{name}>", hint)
        if parent.tag and name not in (children := _GRAMMAR[parent.tag][1].split()):
            self.problems.add(element.place, f"<{name}> is not supported in <{parent.tag}>", suggest(name, children))
            self.problems.raise_any()
        valid = _GRAMMAR[name][0].split()
        for key, value in element.attributes.items():
            if key not in valid and value and len(self.problems.found) < 100:
                self.problems.add(element.place, f"<{name}> does not support '{key}'", suggest(key, valid))
        parent.children.append(element)
        self.open.append(element)

    def endElement(self, name: str) -> None:
        self.open.pop()

    def characters(self, content: str) -> None:
        self.open[-1].pieces.append(content)


def read_xml(path: Path, files: DataFiles, root: str) -> Element:
    check_size(path, MAX_XML_BYTES)
    text = files.text(path)
    # Expat drops an undeclared entity from an attribute without a word, if the file names a DTD.
    if entity := next((match for match in _COMMENT_OR_ENTITY.finditer(text) if match[1]), None):
        raise mistake(Place.at_offset(str(path), text, entity.start()), _NO_ENTITIES, f"write out '{entity[0][:60]}'")
    builder = _Builder(str(path), text, root)
    try:
        builder.parser.feed(text)
        builder.parser.close()
    except SAXParseException as error:
        raise mistake(builder.here(), f"this is not valid XML: {error.getMessage()}") from None
    except DefusedXmlException:
        raise mistake(builder.here(), _NO_ENTITIES, "remove the declaration") from None
    builder.problems.raise_any()
    return builder.open[0].children[0]
