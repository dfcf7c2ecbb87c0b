"""RDataFrame as a compiled program and as a script: one event loop for each tree, RunGraphs and implicit threads."""

import json
import os
import re
import sys
from itertools import product
from pathlib import Path
from string import Template

from models import CORES
from search import ARRAY_SIZES, FACTORS, PROCESSES, RANGES, REGIONS, TREES, Region, with_replicas_combined
from worker import Attempt, Attempts, output_of

_PROGRAMS = Path(sys.executable).parent
os.environ["PATH"] = f"{_PROGRAMS}{os.pathsep}{os.environ['PATH']}"  # ROOT asks its compiler for the headers
_WEIGHT = "norm * w_mc * w_pileup * w_trigger * w_lep * w_btag"
_PROGRAM = Template("""
#include <ROOT/RDFHelpers.hxx>
#include <ROOT/RDataFrame.hxx>
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
using ROOT::RDF::RNode;
using Histogram = ROOT::RDF::RResultPtr<TH1D>;
using std::abs;
const std::vector<std::string> factors = {$factors};
std::vector<std::pair<std::string, Histogram>> plain;
std::vector<std::pair<std::string, ROOT::RDF::Experimental::RResultMap<TH1D>>> varied;
std::vector<ROOT::RDF::RResultHandle> handles;
bool use_vary;

void fill(RNode events, const std::string &name, const std::string &tree, const char *x, ROOT::RDF::TH1DModel model,
          bool has_factors) {
  auto nominal = events.Histo1D<double, double>(model, x, "weight");
  handles.push_back(nominal);
  plain.emplace_back(name + tree, nominal);
  if (has_factors && use_vary)
    varied.emplace_back(name, ROOT::RDF::Experimental::VariationsFor(nominal));
  else if (has_factors)
    for (auto &factor : factors)
      plain.emplace_back(name + factor, events.Histo1D<double, double>(model, x, "weight_" + factor));
}

void book(const std::string &folder, const std::string &sample, const std::string &tree, double norm) {
  RNode events = ROOT::RDataFrame(tree, folder + "/" + sample + "_*.root");
  bool has_factors = sample != "data" && tree == "nominal";
  events = sample == "data" ? events.Define("weight", [] { return 1.0; }) : events.Define("weight", $weight);
  if (has_factors && use_vary)
    events = events.Vary("weight", $all_weights, factors, "factor");
  else if (has_factors)
    events = events$each_weight;
  events = events$observables;
  $regions
}

void print(const std::string &name, const TH1D &histogram) {
  std::printf("%s", name.c_str());
  for (int bin = 1; bin <= histogram.GetNbinsX(); ++bin) std::printf(" %.12g", histogram.GetBinContent(bin));
  std::printf("\\n");
}

int main(int, char **words) {
  use_vary = std::string(words[2]) == "Vary";
  if (std::atoi(words[3]) > 1) ROOT::EnableImplicitMT(std::atoi(words[3]));
  TH1::AddDirectory(false);
  book(words[1], "data", "nominal", 1);
  $samples
  ROOT::RDF::RunGraphs(handles);
  for (auto &[name, histogram] : plain) print(name, *histogram);
  for (auto &[name, histograms] : varied)
    for (auto &factor : factors) print(name + factor, histograms["factor:" + factor]);
  std::fflush(stdout);
  std::_Exit(0);  // the results above would outlive ROOT's own objects, and crash
}
""")


def _callable(expression: str, result: str = "double") -> str:
    """The arguments of Define or Filter: a lambda that computes in double precision, and its columns."""
    names = list(dict.fromkeys(re.findall(r"\b(?!len|abs|norm|std|clamp)[a-z]\w*", expression)))
    arrays = {name for name in names if name in ARRAY_SIZES or name == "jet_pt"}
    types = (
        dict.fromkeys(names, "float")
        | dict.fromkeys(arrays, "const ROOT::RVecF &")
        | {"n_b": "int", "weight": "double"}
    )
    body = re.sub(r"len\((\w+)\)", r"\1.size()", expression)
    body = re.sub(
        r"\b(w_\w+(\[\d+\])?|ht|met|mt|score)\b(?!\[)", r"double(\1)", re.sub(r"(w_\w+\[\d+\])", r"double(\1)", body)
    )
    arguments = ", ".join(f"{types[name]} {name}" for name in names)
    return f"[=]({arguments}) -> {result} {{ return {body}; }}, {{{json.dumps(names)[1:-1]}}}"


def _region(name: str, region: Region) -> str:
    selected = f"events.Filter({_callable(' && '.join(region.cuts), 'bool')})"
    model = '{{"", "", {}, {}, {}}}'.format(region.bins, *map(float, RANGES[region.observable]))
    return f'fill({selected}, "{name}/" + sample + "/", tree, "x_{region.observable}", {model}, has_factors);'


def _source() -> str:
    weights = {name: f"weight * ({factor})" for name, factor in FACTORS.items()}
    inside = {name: f"std::clamp({name}, {low}.0, {high} * 0.999999)" for name, (low, high) in RANGES.items()}
    samples = [f'book(words[1], "{name}", "{tree}", {PROCESSES[name].norm!r});' for name in PROCESSES for tree in TREES]
    return _PROGRAM.substitute(
        factors=json.dumps(list(FACTORS))[1:-1],
        weight=_callable(_WEIGHT),
        all_weights=_callable(f"{{{', '.join(weights.values())}}}", "ROOT::RVecD"),
        each_weight="".join(f'.Define("weight_{name}", {_callable(weight)})' for name, weight in weights.items()),
        observables="".join(f'.Define("x_{name}", {_callable(value)})' for name, value in inside.items()),
        regions="\n  ".join(map(_region, REGIONS, REGIONS.values())),
        samples="\n  ".join(samples),
    )


def ntuples_cold(model: str) -> Attempts:
    """Only the filling, by a program whose compilation is not timed."""
    compiler = next(_PROGRAMS.glob("*-c++"), "c++")
    flags = output_of(_PROGRAMS / "root-config", "--cflags", "--libs").split()
    Path("fill.cxx").write_text(_source())
    output_of(compiler, "-O3", "fill.cxx", "-o", "fill", *flags, f"-Wl,-rpath,{_PROGRAMS.parent / 'lib'}")

    def histograms(way: str) -> dict[str, list[float]]:
        lines = map(str.split, output_of("./fill", Path(model).parent, way, CORES).splitlines())
        return with_replicas_combined({name: list(map(float, bins)) for name, *bins in lines})

    for way in ("Vary", "Define"):
        yield Attempt(f"compiled, {way}", lambda way=way: histograms(way))


def filled_from_python(model: str) -> dict[str, list[float]]:
    """The same graphs from PyROOT, with expressions as text, which ROOT compiles as it goes."""
    import ROOT

    ROOT.EnableImplicitMT(CORES)
    plain, varied = {}, {}
    weights = f"ROOT::RVecD{{{', '.join(f'weight * ({factor})' for factor in FACTORS.values())}}}"
    for sample, tree in [("data", "nominal"), *product(PROCESSES, TREES)]:
        events = ROOT.RDataFrame(tree, f"{Path(model).parent}/{sample}_*.root")
        events = events.Define("norm", repr(PROCESSES[sample].norm) if sample in PROCESSES else "1.0")
        events = events.Define("weight", "norm" if sample == "data" else _WEIGHT)
        if has_factors := sample != "data" and tree == "nominal":
            events = events.Vary("weight", weights, list(FACTORS), "factor")
        for x, (low, high) in RANGES.items():
            events = events.Define(f"x_{x}", f"std::clamp<double>({x}, {low}, {high} * 0.999999)")
        for name, (x, bins, cuts) in REGIONS.items():
            selected = events.Filter(" && ".join(cuts).replace("len(jet_pt)", "jet_pt.size()"))
            histogram = selected.Histo1D["double", "double"](("", "", bins, *RANGES[x]), f"x_{x}", "weight")
            plain[f"{name}/{sample}/{tree}"] = histogram
            if has_factors:
                varied[f"{name}/{sample}/"] = ROOT.RDF.Experimental.VariationsFor(histogram)
    ROOT.RDF.RunGraphs(list(plain.values()))
    found = {name: histogram.GetValue() for name, histogram in plain.items()}
    found |= {
        name + factor: histograms[f"factor:{factor}"] for name, histograms in varied.items() for factor in FACTORS
    }
    return with_replicas_combined({n: [h.GetBinContent(i + 1) for i in range(h.GetNbinsX())] for n, h in found.items()})


def ntuples_script(model: str) -> Attempts:
    code = f"import json, {__name__} as peer; print(json.dumps(peer.filled_from_python({model!r})))"
    yield Attempt("PyROOT, Vary", lambda: json.loads(output_of(sys.executable, "-c", code).splitlines()[-1]))
