import pytest
from accelerate.state import AcceleratorState

from tests.training.small import write_base, write_dataset


@pytest.fixture(scope="session")
def base(tmp_path_factory):
    return write_base(tmp_path_factory.mktemp("base"))


@pytest.fixture(scope="session")
def dataset(tmp_path_factory):
    return write_dataset(tmp_path_factory.mktemp("dataset"))


@pytest.fixture(autouse=True)
def fresh_accelerator():
    """accelerate keeps one state for a process, and refuses a second precision."""
    yield
    AcceleratorState._reset_state(reset_partial_state=True)
