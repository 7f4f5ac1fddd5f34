"""What a network's outputs mean. A new task is one module with a `Task` in it, and one entry of `TASKS`."""

from edge_sdk.tasks.base import Limits, Task
from edge_sdk.tasks.classify import Classify
from edge_sdk.tasks.detect import Detect
from edge_sdk.tasks.oriented import Oriented
from edge_sdk.tasks.pose import Pose
from edge_sdk.tasks.raw import Raw
from edge_sdk.tasks.segment import Segment

__all__ = ["TASKS", "Limits", "Task"]

TASKS: dict[str, type[Task]] = {task.name: task for task in (Detect, Segment, Pose, Oriented, Classify, Raw)}
