import pytest

import trapline
from tests.prediction.cards import write_model


@pytest.fixture(scope="session")
def colours(tmp_path_factory):
    return write_model(tmp_path_factory.mktemp("colours"))


@pytest.fixture
def card(tmp_path):
    (tmp_path / "card").mkdir()
    return tmp_path / "card"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "results" / "found.json"


@pytest.fixture
def predict(card, out, colours):
    def run(**options):
        return trapline.predict(**{"folder": card, "out": out, "model": colours, **options})

    return run
