"""ROOT can write a histogram whose entries are not yet in its bins."""

import numpy as np
import pytest
import uproot
from uproot.writing.identify import to_TAxis, to_TH1x

from likespec.io.data.files import DataFiles
from likespec.problems import InputError

pytestmark = pytest.mark.core


def test_entries_that_wait_in_the_buffer_are_not_read_as_empty_bins(tmp_path):
    def histogram(contents, waiting):
        axis, buffer = to_TAxis("xaxis", "", 2, 0, 2), np.array([waiting, 1.0, 0.5], ">f8")
        return to_TH1x(None, "", np.array(contents), 1, 0, 0, 0, 0, None, axis, fBufferSize=3, fBuffer=buffer)

    with uproot.recreate(tmp_path / "h.root") as file:
        file["waiting"] = histogram([0.0, 0, 0, 0], 1)
        file["sorted"] = histogram([0.0, 1, 0, 0], -1)  # ROOT negates the count once the bins are filled
    files = DataFiles()
    assert files.histogram(tmp_path / "h.root", "sorted").contents.tolist() == [1, 0]
    with pytest.raises(InputError, match="still in its buffer, not in its bins; call BufferEmpty"):
        files.histogram(tmp_path / "h.root", "waiting")
    files.close()
