import numpy as np
import pytest

from edge_sdk.core.results import Detections
from edge_sdk.tasks.detect import Detect


def drawn(name):
    found = Detections(np.float32([[10, 40, 150, 90]]), np.float32([0.9]), np.array([3]))
    return Detect().draw(np.zeros((100, 200, 3), np.uint8), found, {3: name})


@pytest.mark.parametrize(("name", "by_number"), [("why?", False), ("fire truck", False), ("\U00010000", True)])
def test_a_name_that_the_font_lacks_is_drawn_as_its_number(name, by_number):
    assert np.array_equal(drawn(name), drawn("class 3")) == by_number


@pytest.mark.parametrize("name", ["猫", "แมว", "кот"])
def test_no_script_becomes_question_marks(name):
    assert not any(np.array_equal(drawn(name), drawn("?" * count)) for count in (len(name), len(name.encode())))
