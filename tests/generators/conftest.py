import pytest

from tests.generators.support import ChatServer


@pytest.fixture
def server():
    pytest.importorskip("openai")
    with ChatServer() as running:
        yield running
