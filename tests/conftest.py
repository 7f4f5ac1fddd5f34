import os
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


def skip_unless_ci(reason):
    """What is optional on a developer's machine is required in CI."""
    if os.environ.get("CI"):
        pytest.fail(f"CI must run this test: {reason}")
    pytest.skip(reason)


@pytest.fixture(scope="session")
def shared():
    if not (SHARED / "models").is_dir():
        skip_unless_ci("needs the trained models and COCO images in ../shared")
    return SHARED
