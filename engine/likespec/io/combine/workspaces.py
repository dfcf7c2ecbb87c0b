"""What cannot be read without ROOT, and the way round."""

from likespec.io.combine.lines import Line
from likespec.problems import InputError

EXPORT_STEPS = (
    "export the model as HS3 and include that file: run 'text2workspace.py CARD -o ws.root', then, with ROOT in Python,"
    """ 'f = ROOT.TFile("ws.root"); ROOT.RooJSONFactoryWSTool(f["w"]).exportJSON("model.json")'"""
)


def refusal(line: Line, index: int, subject: str) -> InputError:
    return line.mistake(index, f"{subject} is inside a RooWorkspace, which only ROOT can read", EXPORT_STEPS)
