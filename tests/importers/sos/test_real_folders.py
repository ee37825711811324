"""Each folder at or below the one that JOBNET_SOS_SAMPLES names. No command in them is run.

Without that variable, conftest.py leaves this module out.
"""

import os
from pathlib import Path

import pytest

TOP = Path(os.environ["JOBNET_SOS_SAMPLES"])
FOLDERS = [folder for folder in [TOP, *TOP.rglob("*/")] if any(folder.rglob("*.*.xml"))]


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: str(folder.relative_to(TOP)))
def test_it_passes_check_and_keeps_each_chain(sos, folder):
    result = sos(folder)
    assert len(result.jobnets) >= len(list(folder.rglob("*.job_chain.xml")))
    for note in result.mend:
        assert not note.file or (folder / note.file).exists()
