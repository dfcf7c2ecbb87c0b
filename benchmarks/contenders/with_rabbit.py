"""rabbit, the TensorFlow fitter of the CMS measurement of the W mass."""

from pathlib import Path
from types import SimpleNamespace

import hist
import numpy as np
from rabbit.fitter import Fitter
from rabbit.inputdata import FitInputData
from rabbit.tensorwriter import TensorWriter
from rabbit.tfhelpers import edmval_cov

from models import covariance_answer
from worker import Answer, Attempts, from_files

# The defaults of its command, but with no simulation errors and no bound on r, as in the spec.
_OPTIONS = {
    "noBinByBinStat": True,
    "allowNegativePOI": True,
    "binByBinStatMode": "lite",
    "binByBinStatType": "automatic",
    "chisqFit": False,
    "covarianceFit": False,
    "diagnostics": False,
    "expectSignal": 1.0,
    "freezeParameters": [],
    "globalImpactsDisableJVP": False,
    "minimizerMethod": "trust-krylov",
    "POIMode": "mu",
    "prefitUnconstrainedNuisanceUncertainty": 0.0,
}


def _tensor_beside(spec: str) -> str:
    """rabbit's own input file, written once from the spec's arrays. It names a strength after its process."""
    file = Path(spec).with_name("rabbit.hdf5")
    if not file.is_file():
        arrays, writer = np.load(file.with_name("spectrum.npz")), TensorWriter(sparse=False)
        writer.add_channel([hist.axis.Regular(len(arrays["observed"]), 0, 1, name="x")], "spectrum")
        writer.add_data(arrays["observed"], "spectrum")
        for number in range(sum(name.startswith("counts") for name in arrays)):
            counts, process = arrays[f"counts{number}"], f"process{number}" if number else "r"
            writer.add_process(counts, process, "spectrum", signal=not number)
            for entry, ratio in enumerate(arrays[f"ratios{number}"]):
                writer.add_systematic(counts * ratio, f"theta[{entry}]", process, "spectrum")
        writer.write(str(file.parent), "draft.hdf5")
        file.with_name("draft.hdf5").rename(file)
    return str(file)


def load_and_covariance(model: str, small: str) -> Attempts:
    def work(tensor: str) -> Answer:
        fitter = Fitter(FitInputData(tensor), SimpleNamespace(**_OPTIONS))
        fitter.set_nobs(fitter.indata.data_obs)
        fitter.minimize()
        _, gradient, hessian = fitter.loss_val_grad_hess()
        _, covariance = edmval_cov(gradient, hessian)
        return covariance_answer([name.decode() for name in fitter.parms], fitter.x.numpy(), covariance)

    yield from_files(work, _tensor_beside(model), _tensor_beside(small), f"dense, {_OPTIONS['minimizerMethod']}")
