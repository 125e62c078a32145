import pytest

import soloist


@pytest.fixture
def client(server):
    return soloist.Client(server.address, holder="here")


@pytest.fixture
def rival(server):
    return soloist.Client(server.address, holder="rival")
