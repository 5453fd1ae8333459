import importlib.util
import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def public_data():
    folder = os.environ.get("RADKIN_TEST_DATA")
    if not folder:
        pytest.skip("RADKIN_TEST_DATA does not name a folder of public test data")
    return Path(folder)


# The towers' tests also run where only torch and transformers are installed.
if importlib.util.find_spec("pydicom"):
    pytest_plugins = ["tests.sites"]
