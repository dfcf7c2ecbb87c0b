"""Install the peers under benchmarks/.peers/, once."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

HOME = Path(__file__).resolve().parent / ".peers"
PIP_PEERS = [
    "nextstat==0.10.1",
    "pyhf==0.7.6",
    "jax==0.10.2",
    "iminuit==2.33.0",
    "numba-stats==1.14.0",
    "numpyro==0.22.0",
    "dynesty==3.2.0",
    "arviz==0.23.4",
    "cabinetry[contrib]==0.6.0",
]
COMBINE_PEERS = ["hep-combine==2.0.1", "numpy"]
RABBIT_PEERS = [
    "rabbit-fit==0.2.5",
    "tensorflow==2.22.1",
    "tf_keras==2.22.0",
    "tensorflow-probability==0.25.0",
    "wums==0.2.0",
]
CONDA_PEERS = ["root_base=6.40.00", "numpy"]


def _install(prefix: Path, packages: list[str], *commands: list[object]) -> str | None:
    """The environment's Python, or None if it cannot be made. A stamp marks a finished installation."""
    stamp = prefix / "installed.txt"
    if not stamp.is_file() or stamp.read_text().split() != packages:
        print(f"Installing {' '.join(packages)} in {prefix}", file=sys.stderr)
        shutil.rmtree(prefix, ignore_errors=True)
        for command in commands:
            if subprocess.run([str(word) for word in command], stdout=sys.stderr, check=False).returncode:
                print("The installation failed: these peers are left out.", file=sys.stderr)
                return None
        stamp.write_text("\n".join(packages))
    return str(prefix / "bin" / "python")


def pip_peers(name: str = "pip", packages: list[str] = PIP_PEERS) -> str | None:
    prefix = HOME / name
    create = [sys.executable, "-m", "venv", prefix]
    return _install(prefix, packages, create, [prefix / "bin" / "python", "-m", "pip", "install", "-q", *packages])


def root() -> str | None:
    conda = next(filter(None, map(shutil.which, ["micromamba", "mamba", os.environ.get("CONDA_EXE", "conda")])), None)
    if not conda:
        print("No micromamba, mamba or conda to install ROOT with: RooFit is left out.", file=sys.stderr)
        return None
    prefix = HOME / "root"
    channel = ["--override-channels", "--channel", "conda-forge"]
    return _install(
        prefix, CONDA_PEERS, [conda, "create", "--yes", "--quiet", "--prefix", prefix, *channel, *CONDA_PEERS]
    )


# The word in each environment's option and variable, what its Python must have, and how it is installed.
ENVIRONMENTS: dict[str, tuple[str, str, Callable[[], str | None]]] = {
    "pip": ("peers", "nextstat, pyhf, jax, iminuit and numba-stats", pip_peers),
    "root": ("root", "ROOT", root),
    "combine": ("combine", "hep-combine", partial(pip_peers, "combine", COMBINE_PEERS)),
    "rabbit": ("rabbit", "rabbit-fit and tf_keras", partial(pip_peers, "rabbit", RABBIT_PEERS)),
}
