import pytest

from paintflow_core import Painting
from tests.painting.making import noise


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "my painting"


@pytest.fixture
def painting(folder):
    return Painting.from_image(noise((64, 48)), folder)
