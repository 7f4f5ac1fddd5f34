"""The one graph that every model becomes and every target lowers.

It is ONNX (opset 18, NCHW, batch 1) in a form that is easy to rewrite: a node has one output, which is also its name,
and constant operands such as weights and axes are attributes. `expansions` defines the few ops that ONNX lacks.
"""

from edge_sdk.converters.graph.core import Graph, Rule, expand, rewrite
from edge_sdk.converters.graph.node import Node, Shape

__all__ = ["Graph", "Node", "Rule", "Shape", "expand", "rewrite"]
