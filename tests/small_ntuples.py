"""Small ntuples as lists of events, so that a plain loop can say what a histogram must hold."""

import awkward as ak
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import uproot

import likespec

EDGES = [0, 25, 50, 75, 100]
HEAD = "likespec: 1\nobservables: {x: {range: [0, 100]}}\nparameters: {k: 1}\n"


def made_events(size, seed):
    random = np.random.default_rng(seed)
    return [
        {
            "x": random.uniform(-10, 110),
            "w": random.normal(1, 0.7),
            "n": int(random.integers(3)),
            "pt": sorted(random.uniform(20, 90, random.integers(4)).tolist(), reverse=True),
            "alt": random.normal(1, 0.1, 3).tolist(),
        }
        for _ in range(size)
    ]


def write_events(path, events, form="TTree", basket=None, **other_trees):
    """`form` is TTree or RNTuple, unless the path ends in .parquet."""
    if str(path).endswith(".parquet"):
        pq.write_table(pa.Table.from_pylist(events), path, row_group_size=basket)
        return
    with uproot.recreate(path) as file:
        for name, rows in ({"nominal": events} | other_trees).items():
            array = ak.Array(rows)
            columns = {key: ak.to_regular(array[key]) if key == "alt" else array[key] for key in array.fields}
            types = {key: values.type.content for key, values in columns.items()}
            tree = file.mktree(name, types) if form == "TTree" else file.mkrntuple(name, types)
            for first in range(0, len(rows), step := basket or len(rows)):
                tree.extend({key: values[first : first + step] for key, values in columns.items()})


def looped(events, where=lambda e: True, value=lambda e: e["x"], weight=lambda e: e["w"], edges=EDGES, overflow=False):
    """An event that lacks an entry of `where` or `value` is left out."""
    sums = np.zeros(len(edges) - 1)
    for event in events:
        try:
            x = value(event) if where(event) else None
        except (IndexError, ValueError):
            continue
        if x is not None and (overflow or edges[0] <= x <= edges[-1]):
            sums[sum(x >= edge for edge in edges[1:-1])] += weight(event)
    return sums


def loaded(folder, text, **options):
    (folder / "spec.yaml").write_text(text)
    return likespec.load(folder / "spec.yaml", **options)


def one_channel(template, channel="", rest="", component="", data="[9, 9, 9, 9]", bins=4):
    return f"""{HEAD}channels:
  SR:
    kind: binned
    observable: x
    bins: {bins}
    data: {data}
    {channel}
    background:
      top: {{template: {template}, scale: k, {component}}}
{rest}
"""


def template_of(analysis, channel="SR", index=0):
    return analysis.spec.channels[channel].components[index].template.value


def sides_of(analysis, kind="shape", channel="SR", index=0):
    modifiers = analysis.spec.channels[channel].components[index].modifiers
    return {name: (up, down) for m in modifiers if m.kind == kind for name, up, down, _ in m.rows()}
