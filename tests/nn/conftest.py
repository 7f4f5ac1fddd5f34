import os

import pytest
import torch

os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="false")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
