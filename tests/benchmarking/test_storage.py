import csv
import io
import json
from html.parser import HTMLParser
from pathlib import Path

import msgspec
import pytest

from edge_sdk import EdgeError
from edge_sdk.benchmarking import storage, summary
from edge_sdk.benchmarking.page import render_page
from tests.benchmarking.simulation import frames, model, recording, results

# Written by release 0.1.0, from simulated sensors. Never edit it: users hold files like it.
SAMPLE = Path(__file__).with_name("format-1.json")


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= dict(attributes).keys()

    def handle_data(self, data):
        self.text += data


def holds(new, old):
    if isinstance(old, dict):
        return all(name in new and holds(new[name], value) for name, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def test_results_of_the_first_format_open_and_lose_nothing(tmp_path):
    found = storage.read_results(SAMPLE)
    assert (found[1].latency.total.p50, found[1].energy.power_w) == pytest.approx((6, 7))
    storage.save(found, tmp_path)
    saved, original = (json.loads(file.read_bytes())["results"] for file in (tmp_path / "benchmark.json", SAMPLE))
    assert holds(saved, original)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["benchmark.csv", "benchmark.html", "benchmark.json"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{"format": 3, "results": "new"}', "Upgrade"),
        (b'{"format": 1, "source": "a manifest"}', "cannot be read"),
        (b'{"format": 1, "results": []}', "cannot be read"),
        (SAMPLE.read_bytes()[:900], "cannot be read"),
        (b"\xff\xfe", "cannot be read"),
    ],
    ids=["newer", "manifest", "empty", "cut", "binary"],
)
def test_other_files_are_refused(tmp_path, content, message):
    (tmp_path / "other.json").write_bytes(content)
    with pytest.raises(EdgeError, match=message):
        storage.read_results(tmp_path / "other.json")


def test_the_page_stands_alone_and_has_every_chart():
    page = Page(render_page(storage.read_results(SAMPLE)))
    assert not page.tags & {"script", "link", "img"}
    assert not page.attributes & {"src", "href"}
    for title in ("Latency distribution", "Power over time", "Temperature over time", "Speed against accuracy"):
        assert title in page.text


def test_a_single_frame_without_sensors_makes_a_page():
    page = Page(render_page(results(recording(frames=frames([5])))))
    assert "Latency distribution" in page.text
    assert "Power over time" not in page.text


def test_users_text_stays_text():
    name = '=SUM(A1)"><script>alert(1)<\\script>$notes'
    made = [recording(bundle, device=name, provider=name, notes=[name], details={name: name}) for bundle in (name, "b")]
    found = results(*made, models={name: model(source=name, target=name), "b": model()})
    page = Page(render_page(found))
    assert "script" not in page.tags
    assert name in page.text
    first, second = csv.DictReader(io.StringIO(storage.render_csv(found)))
    assert first["bundle"] == first["source"] == first["notes"] == second["baseline"] == f"'{name}"
    assert (first["total_p50_ms"], first["energy_power_w"], second["latency_ratio_value"]) == ("10.0", "", "1.0")


def test_labels_tell_results_apart():
    def labels(*paths):
        (result,) = results(recording())
        return summary.labels([msgspec.structs.replace(result, bundle=path) for path in paths])

    assert labels("runs/a", "runs/b") == ["a", "b"]
    assert labels("old/a", "new/a") == ["old/a", "new/a"]
    assert labels("runs/a", "runs/a") == ["a (1)", "a (2)"]


def test_each_dataset_has_a_row_and_a_chart_of_its_own():
    found = results(*map(recording, "abcd"))
    scored = [("data.yaml", "1"), ("data.yaml", "2"), ("moved/data.yaml", "2"), ("released.yaml", None)]
    for points, (result, data) in enumerate(zip(found, scored, strict=True)):
        result.map, result.map_data, result.map_data_digest = points, *data
    assert [row for row in summary.overview(found)[1] if "mAP" in row[0]] == [
        ["mAP50-95 on data.yaml", "0.0", "-", "-", "-"],
        ["mAP50-95 on moved/data.yaml", "-", "1.0", "2.0", "-"],
        ["mAP50-95 on released.yaml", "-", "-", "-", "3.0"],
    ]
    assert Page(render_page(found)).text.count("Speed against accuracy") == 3
    assert [row["map_data"] for row in csv.DictReader(io.StringIO(storage.render_csv(found)))] == [p for p, _ in scored]


def test_each_kind_of_figure_has_a_row_and_a_chart_of_its_own(tmp_path):
    found = results(*map(recording, "ab"))
    for points, (result, metric) in enumerate(zip(found, ("mAP50-95", "mask mAP50-95"), strict=True)):
        result.model = msgspec.structs.replace(result.model, metric=metric, int8_drop=points, int8_drop_measured=True)
    assert Page(render_page(found)).text.count("Speed against accuracy") == 2
    for points, result in enumerate(found):
        result.map, result.map_data, result.map_data_digest = 30 + points, "data.yaml", "1"
    assert [row for row in summary.overview(found)[1] if "mAP" in row[0]] == [
        ["mAP50-95 on data.yaml", "30.0", "-"],
        ["mask mAP50-95 on data.yaml", "-", "31.0"],
        ["mAP lost to int8", "0.0", "-"],
        ["mask mAP lost to int8", "-", "1.0"],
    ]
    assert Page(render_page(found)).text.count("Speed against accuracy") == 2
    assert [row["metric"] for row in csv.DictReader(io.StringIO(storage.render_csv(found)))][1] == "mask mAP50-95"
    for count in (1, 2):  # a reader of format 1 must not take the masks' figure for the boxes'
        storage.save(found[:count], tmp_path)
        assert msgspec.json.decode((tmp_path / storage.JSON_NAME).read_text())["format"] == count
        assert storage.read_results(tmp_path / storage.JSON_NAME)[-1].model == found[count - 1].model
