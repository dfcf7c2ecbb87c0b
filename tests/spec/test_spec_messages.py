"""Each file in messages/ is a bad spec, a line of dashes, and the exact messages without their excerpts."""

from pathlib import Path

import numpy as np
import pytest

from likespec.problems import InputError, suggest

DIVIDER = "-----\n"


def headlines(error):
    return "".join(str(problem).split("\n")[0] + "\n" for problem in error.problems)


def write_histograms():
    import uproot

    with uproot.recreate("h.root") as file:
        file["even"] = np.array([1.0, 2.0]), np.array([0.0, 5.0, 10.0])
        file["uneven"] = np.array([1.0, 2.0]), np.array([0.0, 4.0, 10.0])


@pytest.mark.parametrize("path", sorted(Path(__file__).with_name("messages").glob("*.txt")), ids=lambda p: p.stem)
def test_bad_spec_gives_exactly_these_messages(build, path):
    spec, expected = path.read_text(encoding="utf-8").split(DIVIDER)
    Path("t.csv").write_text("x,y,n\n1,2,5\n2,-1,3\n3,7,6\n")
    if "h.root" in spec:
        write_histograms()
    with pytest.raises(InputError) as caught:
        build(spec)
    assert headlines(caught.value) == expected


def test_bad_settings(build):
    spec = "parameters: {a: {value: 1, min: 0}, mu: 1, v: [1, 2]}\ndefine: {d: 2 * mu, w: [1, 2]}"
    with pytest.raises(InputError) as caught:
        build(spec, {"a": -1, "d": 1, "muu": 1, "v[2]": 1, "w": [1, 2, 3]})
    assert sorted(headlines(caught.value).splitlines()) == [
        "--set: 'd' is neither a parameter nor a constant, so it cannot be set",
        "--set: 'w' has 2 entries, but 3 values are given",
        "--set: this value of 'a', -1, is outside its bounds [0, inf]",
        "--set: unknown parameter 'muu'; did you mean 'mu'?",
        "--set: unknown parameter 'v[2]'; the entries of 'v' count from 0 to 1",
    ]


def test_a_python_spec_is_located_by_its_keys(build):
    channel = {"kind": "binned", "data": [1, -2], "signal": {"s": {"template": [1, 1]}}}
    with pytest.raises(InputError, match=r"entry 1 is -2 \(.*channels.*c.*data"):
        build({"channels": {"c": channel}})


def test_too_many_parameters(build):
    with pytest.raises(InputError, match="this makes 120,000 parameters, more than the limit of 100,000 for a model"):
        build({"parameters": {"a": np.ones(60_000), "b": np.ones(60_000)}})


@pytest.mark.parametrize("written", ["xhannel_1234_jes", "channel_1234_jex", "channel_1234__jes"])
def test_the_nearest_of_very_many_names(written):
    names = [f"channel_{i}_{source}" for i in range(2000) for source in ("jes", "btag", "lumi")]
    assert suggest(written, names) == "did you mean 'channel_1234_jes'?"
