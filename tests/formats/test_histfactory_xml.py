import numpy as np
import pyhf
import pyhf.readxml
import pytest
import uproot
from scipy import stats

import likespec
from likespec.data.files import DataFiles
from likespec.formats.histfactory_xml import xml_document
from likespec.problems import InputError

pytestmark = pytest.mark.core

HISTOGRAMS = {"data": [70, 40], "sig": [10, 8], "bkg": [625, 25], "up": [650, 30], "down": [610, 22], "rel": [0.1, 0.2]}
TOP = """<!DOCTYPE Combination SYSTEM 'HistFactorySchema.dtd'>
<Combination OutputFilePrefix="out">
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
            file[f"h/{name}"] = np.array(contents, dtype=float), np.arange(3.0)

    def write(modifiers="", settings="", config="", attributes="", lumi=1, file="./data/in.root"):
        channel = CHANNEL.format(modifiers=modifiers, config=config, attributes=attributes, file=file)
        (home / "config/sr.xml").write_text(channel)
        (home / "config/top.xml").write_text(TOP.format(settings=settings, lumi=lumi))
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
    path = write(modifiers, attributes='NormalizeByTheory="False"')
    workspace = pyhf.Workspace(pyhf.readxml.parse(path, path.parent.parent))
    pyhf.readxml.clear_filecache()
    model = workspace.model()
    point = np.array(model.config.suggested_init()) + np.linspace(-0.2, 0.2, model.config.npars)
    values = dict(zip(model.config.par_names, point, strict=True))
    assert load(path).nll(values) == pytest.approx(-model.logpdf(point, workspace.data(model))[0])


@pytest.mark.parametrize(
    ("keys", "name", "log_density"),
    [
        ({"modifiers": STAT}, "staterror_sr", lambda g: stats.norm.logpdf(1, g, 0.2)),
        (
            {"modifiers": STAT, "config": '<StatErrorConfig ConstraintType="Poisson"/>'},
            "staterror_sr",
            lambda g: stats.poisson.logpmf(25, 25 * g),
        ),
        ({"modifiers": '<ShapeSys Name="mc" HistoName="rel"/>'}, "mc", lambda g: stats.norm.logpdf(1, g, 0.2)),
    ],
)
def test_constraints_are_roots(write, keys, name, log_density):
    analysis = load(write(**keys))
    expected = stats.poisson.logpmf(40, 33) + log_density(1) - stats.poisson.logpmf(40, 38) - log_density(1.2)
    assert analysis.nll({f"{name}[1]": 1.2}) - analysis.nll() == pytest.approx(expected)


@pytest.mark.parametrize(("threshold", "fixed"), [(0.04, None), (0.05, [True, False]), (0.3, True)])
def test_bins_below_the_threshold_are_held(write, threshold, fixed):
    path = write(STAT, config=f'<StatErrorConfig RelErrorThreshold="{threshold}"/>')
    assert document(path)["nuisances"]["staterror_sr"].get("fixed") == fixed


def test_settings_take_roots_names(write):
    settings = """<ParamSetting Const="True">Lumi gamma_stat_sr_bin_1</ParamSetting>
    <ParamSetting Val="0.5">alpha_jes</ParamSetting><ConstraintTerm Type="Uniform">jes</ConstraintTerm>"""
    parameters = load(write(OVERALL + STAT, settings)).spec.parameters
    assert parameters["lumi"].fixed.all()
    assert parameters["staterror_sr"].fixed.tolist() == [False, True]
    assert (parameters["jes"].value[0], type(parameters["jes"].pull).__name__) == (0.5, "UniformPull")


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
        ({"modifiers": '<ShapeFactor Name="a" HistoName="rel"/>'}, "does not support 'HistoName'"),
        ({"modifiers": OVERALL.replace("1.1", "1,1")}, "must be a number, not '1,1'"),
        ({"modifiers": OVERALL.replace("1.1", "1.1&more;")}, "sr.xml:8:.*never expanded"),
        ({"modifiers": "<StatError>"}, "sr.xml:9:.*not valid XML"),
        ({"settings": '<ConstraintTerm Type="Gamma">jes</ConstraintTerm>'}, 'top.xml:6:5: Type="Gamma"'),
        ({"settings": '<ParamSetting Const="True">alpha_js</ParamSetting>', "modifiers": OVERALL}, "mean 'jes'"),
        ({"attributes": 'NormalizeByTheory="False"', "lumi": 3}, "sr.xml:7:3: .*ambiguous"),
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
