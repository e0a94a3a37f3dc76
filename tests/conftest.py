import pytest


@pytest.fixture(autouse=True, scope="session")
def _private_cache(tmp_path_factory):
    """Tests neither read nor fill the user's own cache of machine code."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BUFFON_CACHE_DIR", str(tmp_path_factory.mktemp("machine_code")))
        yield
