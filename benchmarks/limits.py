"""Time and memory of the command line on inputs past each limit, and on models of ten times the usual size.

python benchmarks/limits.py refusals|growth [NAME ...]
"""

import gzip
import json
import os
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path

MIB = 2**20
MU = "parameters: {mu: 1}\n"
COUNT = MU + "channels: {c: {kind: counting, data: 3, signal: {s: {yield: mu}}}}\n"
FIT = "inferences: {best: {kind: fit}}\n"
CARD = "imax *\njmax *\nkmax *\nbin a\nobservation 1\nbin a\nprocess s\nprocess 0\nrate 1\n"
CARD_LINE = "u lnN 1.1\n"
WIDE_CARD_LINE = "u lnN" + " 1.1" * 300 + "\n"


def written(name: str, text: str) -> str:
    Path(name).write_text(text)
    return name


def sparse(name: str, size: int) -> str:
    with Path(name).open("wb") as file:
        file.truncate(size)
    return name


def packed(name: str, mebibytes: int) -> str:
    Path(name).write_bytes(gzip.compress(b"1\n" * (MIB // 2)) * mebibytes)
    return name


def large_archive() -> str:
    archive = zipfile.ZipFile("x.npz", "w", zipfile.ZIP_DEFLATED, compresslevel=1)
    with archive, archive.open("x.npy", "w") as member:
        for _ in range(1025):
            member.write(bytes(MIB))
    return "x.npz"


def long_array() -> str:
    header = f"{{'descr': '|u1', 'fortran_order': False, 'shape': ({2 * 10**8},)}}".ljust(117) + "\n"
    with Path("x.npy").open("wb") as file:
        file.write(b"\x93NUMPY\x01\x00\x76\x00" + header.encode())
        file.truncate(128 + 2 * 10**8)
    return "x.npy"


def include_chain() -> str:
    for level in range(30):
        written(f"{level}.yaml", f"likespec: 1\ninclude: [{level + 1}.yaml]")
    return "include: [0.yaml]"


def events(file: str) -> str:
    signal = "{s: {yield: mu, shape: {exponential: {slope: k}}}}"
    channel = f"{{kind: unbinned, observable: x, data: {{file: {file}}}, signal: {signal}}}"
    return f"parameters: {{mu: 1000, k: -1}}\nobservables: {{x: {{range: [0, 1]}}}}\nchannels: {{c: {channel}}}\n"


def bins(count: int) -> str:
    signal = "{s: {yield: mu, shape: {exponential: {slope: -1}}}}"
    channel = f"{{kind: binned, observable: x, bins: {count}, data: [DATA], signal: {signal}}}"
    return MU + f"observables: {{x: {{range: [0, 1]}}}}\nchannels: {{c: {channel}}}\n"


def loop(*sizes: int) -> str:
    return "{" + ", ".join(f"{name}: {list(range(size))}" for name, size in zip("ij", sizes, strict=False)) + "}"


def aliases() -> str:
    levels = (f"  a{i + 1}: &a{i + 1} [{', '.join([f'*a{i}'] * 10)}]\n" for i in range(12))
    return "define:\n  a0: &a0 [1]\n" + "".join(levels)


def chain(length: int, step: str) -> str:
    links = "".join(f"  d{i + 1}: {step.replace('D', f'd{i}')}\n" for i in range(length))
    return COUNT.replace("yield: mu", f"yield: d{length}") + "define:\n  d0: mu\n" + links


def asking(options: str) -> str:
    return COUNT + f"inferences: {{a: {{{options}}}}}"


REFUSALS: dict[str, Callable[[], str]] = {
    "spec size": lambda: "#" * 9 * MIB,
    "spec nesting": lambda: "a: " + "[" * 10**6,
    "aliases": aliases,
    "items of a list": lambda: "define: {a: [" + "3, " * 2 * 10**6 + "]}",
    "keys of a mapping": lambda: "parameters:\n" + "".join(f"  a{i}: 1\n" for i in range(400_000)),
    "include depth": include_chain,
    "expression length": lambda: "define: {a: " + "1+" * 10**6 + "1}",
    "expression depth": lambda: "define: {a: " + "(" * 10**4 + "1" + ")" * 10**4 + "}",
    "loop rows": lambda: f"define:\n  a$(i)_$(j): {{for: {loop(10**4, 10**4)}, value: 1}}",
    "loop values": lambda: f"define:\n  a$(i)_$(j): {{for: {loop(300, 300)}, value: {[1] * 1000}}}",
    "sweep points": lambda: f"sweep: {loop(10**4, 10**4)}",
    "bins": lambda: bins(10**9).replace("DATA", "1"),
    "parameters, as a vector": lambda: f"parameters: {{a: {[1] * 2 * 10**5}}}",
    "parameters, from a loop": lambda: (
        "parameters:\n" + "".join(f"  {name}$(i)_$(j): {{for: {loop(300, 300)}, value: 1}}\n" for name in "ab")
    ),
    "parameters, written out": lambda: "".join(
        f"{section}:\n" + "".join(f"  {section[0]}{i}: {value}\n" for i in range(99_000))
        for section, value in (("parameters", 1), ("nuisances", "normal"))
    ),
    "coefficients": lambda: events(rows(9)).replace(
        "exponential: {slope: k}", f"bernstein: {{coefficients: {[1] * 5000}}}"
    ),
    "toys": lambda: asking("kind: limit, toys: 1e12"),
    "scan points": lambda: asking("kind: scan, points: 1e9"),
    "grid points": lambda: asking("kind: fit, grid: {mu: {range: [1, 2], points: 1e9}}"),
    "text table": lambda: events(sparse("x.csv", 5000 * MIB)),
    "text table in .gz": lambda: events(packed("x.csv.gz", 10_000)),
    "line of a table": lambda: events(written("x.csv", "x" * 20 * MIB)),
    "columns of a table": lambda: events(written("x.csv", ("1," * 10**5 + "1\n") * 100)),
    "rows of an array": lambda: events(long_array()),
    "array in .npz": lambda: events(large_archive()),
    "JSON in .gz": lambda: f"include: [{packed('x.json.gz', 10_000)}]",
    "JSON nesting": lambda: f"include: [{written('x.json', '[' * 20 * MIB)}]",
    "XML size": lambda: f"include: [{sparse('x.xml', 100 * MIB)}]",
    "datacard size": lambda: f"include: [{sparse('card.txt', 1000 * MIB)}]",
    "datacard lines": lambda: f"include: [{written('card.txt', CARD + CARD_LINE * 10**6)}]",
    "datacard words": lambda: f"include: [{written('card.txt', CARD + WIDE_CARD_LINE * 10**4)}]",
}


def rows(count: int) -> str:
    with Path("x.csv").open("w") as file:
        file.write("x,y\n")
        file.writelines(f"{(i / count) ** 1.2:.6f},{i % 7}\n" for i in range(count))
    return "x.csv"


def channels(count: int) -> str:
    return MU + f"channels:\n  c$(i): {{for: {loop(count)}, kind: counting, data: 3, signal: {{s: {{yield: mu}}}}}}\n"


def systematics(count: int) -> str:
    names = [f"a{i}" for i in range(count)]
    shifts = {name: {"shape": {"up": [100.1] * 20, "down": [99.9] * 20}} for name in names}
    signal, background = {"template": list(range(20)), "scale": "mu"}, {"template": [100] * 20, "systematics": shifts}
    channel = {"kind": "binned", "data": [110] * 20, "signal": {"s": signal}, "background": {"b": background}}
    return MU + f"nuisances: {json.dumps(dict.fromkeys(names, 'normal'))}\nchannels: {json.dumps({'c': channel})}\n"


def table(count: int) -> str:
    channel = f"{{kind: gaussian, data: {{file: {rows(count)}}}, measured: y, model: mu * x, sigma: 1}}"
    return MU + f"channels: {{c: {channel}}}\n"


GROWTH: dict[str, tuple[int, Callable[[int], str]]] = {
    "events": (300_000, lambda count: events(rows(count))),
    "bins": (20_000, lambda count: bins(count).replace("DATA", "3, " * count)),
    "channels": (300, channels),
    "systematics": (100, systematics),
    "definitions in a chain": (1000, lambda count: chain(count, "D + mu / 1000")),
    "definitions that each use the last twice": (100, lambda count: chain(count, "(D + sqrt(D)) / 2")),
    "rows of a least-squares table": (100_000, table),
}


def measured(spec: str, status: int) -> str:
    """CPU time and peak memory of one run. This process stays small, since a child starts with its parent's peak."""
    command = [sys.executable, "-m", "likespec", "run", written("spec.yaml", "likespec: 1\n" + spec), "--jobs", "1"]
    with Path("output").open("w") as output:
        _, code, usage = os.wait4(subprocess.Popen(command, stdout=output, stderr=output).pid, 0)
    said = Path("output").read_text()
    if os.waitstatus_to_exitcode(code) != status or (status == 2 and "limit" not in said):
        return f"unexpected: {said[-300:]}"
    return f"{usage.ru_utime + usage.ru_stime:.1f} s, {usage.ru_maxrss / 1024:.0f} MB"


def main(what: str, *names: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name in names or (REFUSALS if what == "refusals" else GROWTH):
            if what == "refusals":
                cells = [measured(REFUSALS[name](), 2)]
            else:
                size, spec = GROWTH[name]
                cells = [f"{size:,}", *(measured(spec(count) + FIT, 0) for count in (size, 10 * size))]
            print("|", " | ".join([name, *cells]), "|", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
