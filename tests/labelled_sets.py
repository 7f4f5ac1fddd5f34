"""Small datasets on disk. The pictures are empty files, for tests that read only labels."""

import json


def write_yolo(folder, labels, settings="names: [a]"):
    """`labels` has the text of each image's file."""
    for number, text in enumerate(labels):
        (folder / f"{number}.jpg").touch()
        (folder / f"{number}.txt").write_text(text)
    (folder / "data.yaml").write_text(f"val: .\n{settings}")
    return folder / "data.yaml"


def write_coco(folder, labels, size, categories=({"name": "a"},)):
    """`labels` has a list of annotations for each image."""
    images = [{"id": n, "file_name": f"{n}.jpg", "height": size[0], "width": size[1]} for n in range(len(labels))]
    annotations = [{"image_id": n, "category_id": 0} | label for n, each in enumerate(labels) for label in each]
    for image in images:
        (folder / image["file_name"]).touch()
    coco = {
        "images": images,
        "annotations": [{"id": number} | label for number, label in enumerate(annotations, 1)],
        "categories": [{"id": number} | category for number, category in enumerate(categories)],
    }
    (folder / "coco.json").write_text(json.dumps(coco))
    return folder / "coco.json"
