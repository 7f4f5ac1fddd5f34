import numpy as np
import pytest
import torch

from edge_sdk import EdgeError
from edge_sdk.media.focus_picture import save_focus_picture
from edge_sdk.media.images import read_image
from edge_sdk.nn import take_slices


def find(picture, part):
    """The (row, column) at which `part` lies in `picture`, pixel for pixel."""
    height, width = part.shape[:2]
    for row, column in np.argwhere((picture == part[0, 0]).all(axis=2)):
        if np.array_equal(picture[row : row + height, column : column + width], part):
            return row, column
    pytest.fail("the picture does not hold this part")


def test_the_picture_holds_the_slices_of_the_real_block_and_the_image(tmp_path):
    image = np.random.default_rng(0).integers(0, 256, (20, 30, 3), np.uint8)
    save_focus_picture(image, tmp_path / "new" / "focus.png")
    picture = read_image(tmp_path / "new" / "focus.png")
    slices = take_slices(torch.from_numpy(image).permute(2, 0, 1)[None])[0].permute(1, 2, 0).numpy()
    first, below, beside, diagonal = (find(picture, part) for part in np.split(slices, 4, axis=2))
    assert first[0] == beside[0] < below[0] == diagonal[0]
    assert first[1] == below[1] < beside[1] == diagonal[1] < find(picture, image)[1]


@pytest.mark.parametrize("shape", [(1, 1, 3), (7, 401, 3), (5, 6, 1)])
def test_odd_and_gray_images_come_back_whole(tmp_path, shape):
    image = np.random.default_rng(1).integers(1, 255, shape, np.uint8)
    save_focus_picture(image, tmp_path / "focus.png")
    assert find(read_image(tmp_path / "focus.png"), np.broadcast_to(image, (*shape[:2], 3)))


@pytest.mark.parametrize(
    ("name", "message"), [("focus.txt", "picture format"), ("file/focus.png", "cannot be written")]
)
def test_a_bad_path_is_explained(tmp_path, name, message):
    (tmp_path / "file").touch()
    with pytest.raises(EdgeError, match=message):
        save_focus_picture(np.zeros((4, 4, 3), np.uint8), tmp_path / name)
