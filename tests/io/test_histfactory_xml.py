import numpy as np
import pyhf
import pyhf.readxml
import pytest
import uproot
from scipy import stats

import likespec
from likespec.io.data.files import DataFiles
from likespec.io.xml.document import xml_document
from likespec.problems import InputError

pytestmark = pytest.mark.core

HISTOGRAMS = {"data": [70, 40], "sig": [10, 8], "bkg": [625, 25], "up": [650, 30], "down": [610, 22], "rel": [0.1, 0.2]}
HISTOGRAMS |= {"far": [600, 5], "negative": [-3, -1], "three": [4, 5, 6]}
TOP = """<!DOCTYPE Combination SYSTEM 'HistFactorySchema.dtd'>
<Combination OutputFilePrefix="out">{functions}
  <Input>./config/sr.xml</Input>
  <Measurement Name="first" Lumi="{lumi}" LumiRelErr="0.1">
    <POI>mu</POI>
    {settings}
  </Measurement>
  <Measurement Name="second" Lumi="2" LumiRelErr="0"><POI>mu</POI></Measurement>
</Combination>
"""
CHANNEL = """<!DOCTYPE Channel SYSTEM 'HistFactorySchema.dtd'>
<Channel Name="sr" InputFile="{file}" HistoPath="h">
  <Data HistoName="data" HistoPath="h"/>{config}
  <Sample Name="sig" HistoName="sig" HistoPath="h" NormalizeByTheory="True">
    <NormFactor Name="mu" Val="1" Low="0" High="30"/>
  </Sample>
  <Sample Name="bkg" HistoName="bkg" HistoPath="h" {attributes}>
    {modifiers}
  </Sample>
</Channel>
"""
OVERALL = '<OverallSys Name="jes" High="1.1" Low="0.8"/>'
STAT = '<StatError Activate="True"/>'


@pytest.fixture
def write(tmp_path):
    for folder in ("a/b/run/config", "a/b/run/data"):
        (tmp_path / folder).mkdir(parents=True)
    home = tmp_path / "a/b/run"
    with uproot.recreate(home / "data/in.root") as file:
        for name, contents in HISTOGRAMS.items():
            file[f"h/{name}"] = np.array(contents, dtype=float), np.arange(len(contents) + 1.0)
        file["h/wide"] = np.ones(2), np.array([0.0, 1, 3])
        file["h/plane"] = np.full((2, 3), 9.0), np.arange(3.0), np.arange(4.0)

    def write(modifiers="", settings="", config="", attributes="", lumi=1, file="./data/in.root", functions=""):
        channel = CHANNEL.format(modifiers=modifiers, config=config, attributes=attributes, file=file)
        (home / "config/sr.xml").write_text(channel)
        (home / "config/top.xml").write_text(TOP.format(settings=settings, lumi=lumi, functions=functions))
        return home / "config/top.xml"

    return write


def document(path, measurement=None):
    files = DataFiles()
    try:
        return xml_document(path, files, measurement)
    finally:
        files.close()


def load(path):
    """As a spec of its own, so that the schema checks it."""
    return likespec.load({"likespec": 1, **document(path)})


def test_the_likelihood_is_pyhfs(write):
    modifiers = f"""{OVERALL}<ShapeFactor Name="free"/>
    <HistoSys Name="jes" HistoNameHigh="up" HistoNameLow="down" HistoPathHigh="h" HistoPathLow="h"/>
    <ShapeSys Name="mc" HistoName="rel" HistoPath="h" ConstraintType="Poisson"/>
    <StatError Activate="True" HistoName="rel" HistoPath="h"/>"""
    config = '<StatErrorConfig ConstraintType="Gaussian"/>'
    path = write(modifiers, config=config, attributes='NormalizeByTheory="True"')
    workspace = pyhf.Workspace(pyhf.readxml.parse(path, path.parent.parent))
    pyhf.readxml.clear_filecache()
    model = workspace.model()
    point = np.array(model.config.suggested_init()) + np.linspace(-0.2, 0.2, model.config.npars)
    values = dict(zip(model.config.par_names, point, strict=True))
    assert load(path).nll(values) == pytest.approx(-model.logpdf(point, workspace.data(model))[0])


@pytest.mark.parametrize(
    ("keys", "name", "log_density"),
    [
        ({"modifiers": STAT}, "staterror_sr", lambda g: stats.poisson.logpmf(25, 25 * g)),
        (
            {"modifiers": STAT, "config": "<StatErrorConfig/>"},
            "staterror_sr",
            lambda g: stats.poisson.logpmf(25, 25 * g),
        ),
        (
            {"modifiers": STAT, "config": '<StatErrorConfig ConstraintType="Gaussian"/>'},
            "staterror_sr",
            lambda g: stats.norm.logpdf(1, g, 0.2),
        ),
        ({"modifiers": '<ShapeSys Name="mc" HistoName="rel"/>'}, "mc", lambda g: stats.norm.logpdf(1, g, 0.2)),
    ],
)
def test_constraints_are_roots(write, keys, name, log_density):
    analysis = load(write(**keys))
    expected = stats.poisson.logpmf(40, 33) + log_density(1) - stats.poisson.logpmf(40, 38) - log_density(1.2)
    assert analysis.nll({f"{name}[1]": 1.2}) - analysis.nll() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("threshold", "fixed"), [(0.04, None), (0.05, [True, False]), (0.3, True), (None, [True, False])]
)
def test_bins_below_the_threshold_are_held(write, threshold, fixed):
    path = write(STAT, config=f'<StatErrorConfig RelErrorThreshold="{threshold}"/>' if threshold else "")
    assert document(path)["nuisances"]["staterror_sr"].get("fixed") == fixed


def counts_nll(background, signal=(10, 8)):
    return -stats.poisson.logpmf([70, 40], np.add(background, signal)).sum()


def change(analysis, values):
    return analysis.nll(values) - analysis.nll()


NOMINAL = np.array([625, 25])
AT_START = counts_nll(NOMINAL)
MORPH = '<HistoSys Name="jes" HistoNameHigh="up" HistoNameLow="far"/>'
FACTOR = '<NormFactor Name="k" Val="1" Low="0" High="5"/>'
SHAPE = '<ShapeSys Name="mc" HistoName="rel"/>'


def term(kind, width=""):
    return f'<ConstraintTerm Type="{kind}" RelativeUncertainty="{width}">jes absent</ConstraintTerm>'


def code4(alpha, up, down):
    """From its six conditions at ±1, where a side of 0 has no slope or curvature."""
    rows = [[x**k, k * x ** (k - 1), k * (k - 1) * x ** (k - 2)] for k in range(1, 7) for x in (1.0, -1.0)]
    ends = [
        [side - 1, *(side * (sign * np.log(side or 1)) ** k for k in (1, 2))] for sign, side in ((1, up), (-1, down))
    ]
    return 1 + np.linalg.solve(np.reshape(rows, (6, 6)).T, np.ravel(ends)) @ alpha ** np.arange(1, 7)


def overall(up, down):
    return f'<OverallSys Name="jes" High="{up}" Low="{down}"/>'


FUNCTION = '<Function Name="k" Expression="p^2*@1" Dependents="p[1,0,4], q[1]"/>'


@pytest.mark.parametrize(
    ("keys", "values", "background", "pull"),
    [
        ({"modifiers": MORPH}, {"jes": -2}, [575, 0], 2),  # 25 − 2·20 stops at 0
        ({"modifiers": MORPH, "settings": term("NoConstraint")}, {"jes": 1}, [650, 30], 0.5),
        ({"modifiers": MORPH + OVERALL, "settings": term("NoConstraint")}, {"jes": 1}, [650, 30], 0.5),
        ({"modifiers": OVERALL, "settings": term("NoConstraint", 0.2)}, {"jes": 1}, NOMINAL * 1.1, 0.5),
        ({"modifiers": OVERALL, "settings": term("Uniform", 1)}, {"jes": 2}, NOMINAL * 1.21, 0),
        ({"modifiers": OVERALL, "settings": term("LogNormal", 0.5)}, {"jes": 2}, NOMINAL * 1.1**2.5, 2),
        ({"modifiers": OVERALL.replace("jes", "lumi")}, {"alpha_lumi": 1}, NOMINAL * 1.1, 0.5),
        ({"modifiers": OVERALL.replace("jes", "k") + FACTOR}, {"alpha_k": 1, "k": 2}, NOMINAL * 2.2, 0.5),
        ({"modifiers": overall(2, 0)}, {"jes": -0.5}, NOMINAL * code4(-0.5, 2, 0), 0.125),
        ({"modifiers": overall(2, 0)}, {"jes": -2}, [0, 0], 2),
        ({"modifiers": overall(30, 0.9)}, {"jes": 0.5}, NOMINAL * code4(0.5, 30, 0.9), 0.125),
        ({"modifiers": overall(30, 0.9)}, {"jes": -0.3}, NOMINAL * max(code4(-0.3, 30, 0.9), 0), 0.045),
        ({"modifiers": FACTOR * 2}, {"k": 0.5}, NOMINAL / 4, 0),
        ({"modifiers": FACTOR, "functions": FUNCTION}, {"p": 0.5}, NOMINAL / 4, 0),
        ({"modifiers": SHAPE + SHAPE.replace("rel", "up")}, {"mc[1]": 1.2}, [625, 30], 0.5),
        (
            {"modifiers": OVERALL, "settings": '<ParamSetting Val="1">nom_alpha_jes</ParamSetting>'},
            {"jes": 1},
            NOMINAL * 1.1,
            -0.5,
        ),
    ],
)
def test_the_likelihood_is_roots(write, keys, values, background, pull):
    assert change(load(write(**keys)), values) == pytest.approx(counts_nll(background) - AT_START + pull)


def test_no_constraint_removes_an_overall_systematic(write):
    assert set(document(write(OVERALL, term("NoConstraint")))["nuisances"]) == {"lumi"}


def test_only_a_morphed_sample_stops_at_zero(write):
    path = write(config='<Sample Name="fakes" HistoName="negative"/>')
    assert change(load(path), {"mu": 2}) == pytest.approx(counts_nll([622, 24], [20, 16]) - counts_nll([622, 24]))


def test_the_luminosity_scales_every_sample(write):
    analysis = load(write(attributes='NormalizeByTheory="False"', lumi=2))
    expected = counts_nll(NOMINAL * 0.6, [6, 4.8]) - counts_nll(NOMINAL * 2, [20, 16]) + 7**2 / 2
    assert change(analysis, {"lumi": 0.6}) == pytest.approx(expected)


def test_ranges_are_roots(write):
    modifiers = FACTOR + FACTOR.replace("5", "7") + SHAPE + '<ShapeFactor Name="free" HistoName="rel" Const="True"/>'
    parameters = load(write(modifiers, lumi=2)).spec.parameters
    uppers = {name: parameter.upper.tolist() for name, parameter in parameters.items()}
    assert uppers == {"lumi": [20], "mu": [30], "k": [5], "mc": [1.5, 2], "free": [1000, 1000]}
    assert (parameters["free"].value.tolist(), parameters["free"].fixed.all()) == ([0.1, 0.2], True)


def second_channel(path, histogram, modifiers):
    sample = f'<Sample Name="s" HistoName="{histogram}">{modifiers}</Sample>'
    channel = (
        f'<Channel Name="cr" InputFile="data/in.root" HistoPath="h"><Data HistoName="{histogram}"/>{sample}</Channel>'
    )
    (path.parent / "cr.xml").write_text(channel)
    path.write_text(path.read_text().replace("</Input>", "</Input><Input>cr.xml</Input>"))
    return path


def test_channels_share_variables_and_the_first_by_name_sets_them_up(write):
    free = '<ShapeFactor Name="free"/>'
    analysis = load(second_channel(write(FACTOR + free), "three", FACTOR.replace("5", "7") + free))
    assert analysis.spec.parameters["k"].upper == 7
    expected = counts_nll([625, 50]) - AT_START + 5 - 5 * np.log(2)
    assert change(analysis, {"free[1]": 2}) == pytest.approx(expected)


def test_a_bin_of_two_dimensions_is_set_by_its_indices(write):
    path = write(settings='<ParamSetting Const="True">gamma_stat_cr_bin_1_0</ParamSetting>')
    assert document(second_channel(path, "plane", STAT))["nuisances"]["staterror_cr"]["fixed"] == [0, 0, 0, 1, 0, 0]


def test_settings_take_roots_names_alone(write):
    settings = """<ParamSetting Const="True">Lumi gamma_stat_sr_bin_1 jes absent</ParamSetting>
    <ParamSetting Val="0.5" Const="true">alpha_jes</ParamSetting>"""
    parameters = load(write(OVERALL + STAT, settings, '<StatErrorConfig RelErrorThreshold="0"/>')).spec.parameters
    assert parameters["lumi"].fixed.all()
    assert parameters["staterror_sr"].fixed.tolist() == [False, True]
    assert (parameters["jes"].value[0], parameters["jes"].fixed[0]) == (0.5, False)


@pytest.mark.parametrize(
    ("settings", "notes"),
    [
        ('<ParamSetting Const="True"> Lumi  alpha_jes nom_alpha_jes </ParamSetting>', []),
        ('<ParamSetting Const="True">jes Lumi\n</ParamSetting>', ["passes over 'jes'", r"passes over 'Lumi\n'"]),
        ('<ParamSetting Const="true">Lumi</ParamSetting>', ['Const="true" fixes nothing']),
        (term("Uniform", 1), ["no systematic 'absent'"]),
        (term("NoConstraint"), ["removes any <OverallSys> 'jes'", "'absent'"]),
    ],
)
def test_what_root_passes_over_is_noted(write, settings, notes):
    found = likespec.load(write(OVERALL, settings)).spec.notes
    for note, words in zip(found, notes, strict=True):
        assert note.startswith("line 6 of 'top.xml': ")
        assert words in note


def test_a_measurement_with_an_exact_luminosity_scales_all_samples(write):
    analysis = likespec.load({"likespec": 1, "include": [{"file": str(write()), "measurement": "second"}]})
    expected = stats.poisson.logpmf([70, 40], [[1270, 66], [1290, 82]]).sum(axis=1)
    assert analysis.nll({"mu": 2}) - analysis.nll() == pytest.approx(expected[0] - expected[1])
    assert analysis.spec.parameters["lumi"].fixed.all()


@pytest.mark.parametrize("file", ["../data/in.root", "run/data/in.root", "/moved/from/data/in.root", r".\data\in.root"])
def test_paths_are_found_from_any_folder(write, file):
    assert document(write(file=file))["channels"]["sr"]["data"] == [70, 40]


def test_a_path_with_two_meanings_is_refused(write):
    path = write()
    (path.parent / "data").mkdir()
    (path.parent / "data/in.root").touch()
    with pytest.raises(InputError, match="could be"):
        document(path)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"modifiers": '<ShapeSys Name="s" HistoName="rell"/>'}, r"sr.xml:8:5: .*in.root.*'h/rell'.*mean 'h/rel'"),
        ({"file": "data/inn.root"}, "does not exist.*did you mean 'in.root'"),
        ({"modifiers": '<OveralSys Name="a"/>'}, "sr.xml:8:5: .*did you mean 'OverallSys'"),
        ({"modifiers": '<ShapeFactor Name="a" Val="2"/>'}, "does not support 'Val'"),
        ({"modifiers": FACTOR.replace("/>", ' Const="True"/>')}, "sr.xml:8:5: .*does not apply the 'Const'"),
        ({"modifiers": overall(1.1, -0.1)}, "sr.xml:8:5: .*cannot be -0.1"),
        ({"modifiers": STAT + '<ShapeSys Name="stat_sr" HistoName="rel"/>'}, "sr.xml:8:.*would mix up"),
        ({"modifiers": OVERALL * 2}, "listed twice"),
        ({"modifiers": MORPH.replace("far", "wide")}, "'wide' has other bin edges"),
        ({"modifiers": MORPH.replace("far", "plane")}, "'plane' has 2 × 3 bins"),
        ({"functions": FUNCTION.replace("@1", "r")}, "'r' is not among the 'Dependents'"),
        ({"modifiers": OVERALL.replace("1.1", "1,1")}, "must be a number, not '1,1'"),
        ({"modifiers": OVERALL.replace("1.1", "1.1&more;")}, "sr.xml:8:.*never expanded"),
        ({"modifiers": "<StatError>"}, "sr.xml:9:.*not valid XML"),
        ({"settings": term("Gamma", 0.3), "modifiers": OVERALL}, 'top.xml:6:5: Type="Gamma"'),
        ({"settings": term("Uniform")}, "top.xml:6:5: .*needs a 'RelativeUncertainty'"),
        ({"settings": '<ParamSetting Val="31">mu</ParamSetting>'}, r"top.xml:6:5: .*outside \[0, 30\]"),
    ],
)
def test_refusals(write, keys, words):
    with pytest.raises(InputError, match=words):
        document(write(**keys))


def test_an_entity_cannot_be_declared_and_a_dtd_is_not_read(write):
    path = write()
    (path.parent / "HistFactorySchema.dtd").write_text("this would not parse <<<")
    assert document(path)["poi"] == "mu"
    path.write_text(path.read_text().replace("SYSTEM 'HistFactorySchema.dtd'", '[<!ENTITY a "aaaa">]'))
    with pytest.raises(InputError, match="never expanded"):
        document(path)
