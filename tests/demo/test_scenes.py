import numpy as np
import yaml

from edge_sdk.core.results import box_iou
from edge_sdk.demo.scenes import NAMES, make_scene, write_dataset
from edge_sdk.media.images import read_image


def test_a_seed_gives_one_scene():
    assert np.array_equal(make_scene(3).image, make_scene(3).image)
    assert not np.array_equal(make_scene(3, (64, 64)).image, make_scene(4, (64, 64)).image)


def test_shapes_lie_apart_inside_the_frame_at_the_size_asked():
    scenes = [make_scene(seed, 200, (0.05, 0.1)) for seed in range(40)]
    for image, xyxy, class_id in scenes:
        height, width = image.shape[:2]
        assert max(height, width) == 200
        assert len(xyxy) == len(class_id) >= 1
        assert (xyxy >= 0).all() and (xyxy <= (width, height) * 2).all()
        sides = xyxy[:, 2:] - xyxy[:, :2]
        assert 7 <= sides.min() <= sides.max() <= 20
        assert np.array_equal(box_iou(xyxy[:, None], xyxy[None]) > 0, np.eye(len(xyxy)))
    assert len({scene.image.shape for scene in scenes}) == 5
    assert {label for scene in scenes for label in scene.class_id} == set(range(len(NAMES)))


def test_the_dataset_holds_the_scenes_and_their_boxes(tmp_path):
    description = yaml.safe_load(write_dataset(tmp_path, train=2, val=1, seed=5).read_text())
    assert description["names"] == list(NAMES)
    assert len(list((tmp_path / description["train"]).iterdir())) == 2
    scene = make_scene(7)
    assert np.array_equal(read_image(tmp_path / description["val"] / "00000.png"), scene.image)
    labels = np.loadtxt(tmp_path / "labels/val/00000.txt", ndmin=2)
    centre, size = np.split(labels[:, 1:] * (scene.image.shape[1::-1] * 2), 2, axis=1)
    np.testing.assert_allclose(np.hstack([centre - size / 2, centre + size / 2]), scene.xyxy, atol=1e-3)
    assert np.array_equal(labels[:, 0], scene.class_id)
