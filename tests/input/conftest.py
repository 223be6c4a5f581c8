import pytest
from offline import SAMPLE, Odometry, read_sequence, write_folder


@pytest.fixture(scope="session")
def scans():
    """The start of the sample, as (stamp, points) pairs."""
    return read_sequence(SAMPLE, 6)


@pytest.fixture(scope="session")
def from_ply(scans, tmp_path_factory):
    """The run on those scans as PLY files, which every other form of them must equal."""
    folder = tmp_path_factory.mktemp("from_ply")
    return Odometry(write_folder(folder / "scans", scans), folder / "out")
