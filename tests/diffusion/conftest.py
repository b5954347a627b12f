import pytest

from paintflow_core import diffusion
from paintflow_core.diffusion.networks import save_folder
from tests.diffusion.standins import Maker, downloaded


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    with downloaded(tmp_path_factory.mktemp("cache")) as served:
        yield served


@pytest.fixture(scope="module")
def pretrained(hub):
    return diffusion.load("pretrained", "cpu")


@pytest.fixture(scope="session")
def trained_folder(tmp_path_factory):
    make, folder = Maker(), tmp_path_factory.mktemp("weights") / "my run é"
    save_folder(make.networks(make.unet()), folder)
    return folder


@pytest.fixture(scope="module")
def trained(trained_folder):
    return diffusion.load(trained_folder, "cpu")


@pytest.fixture(params=["pretrained", "trained"])
def model(request):
    return request.getfixturevalue(request.param)
