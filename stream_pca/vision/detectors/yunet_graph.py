"""Rewrites YuNet's graph for any input size and for one output, without changing its results."""

from typing import Any, NamedTuple

from stream_pca.vision.runtime import parse_model

STRIDES_PX = (8, 16, 32)
"""The cell sides of the three output grids."""

HEAD_NAMES = ("cls", "obj", "bbox", "kps")
CHANNEL_COUNT = 16
"""Of all heads: a class score, an object score, a box and five landmarks."""

OUTPUT_NAME = "cells"
"""Has the shape (CHANNEL_COUNT, cell_count). The grids follow each other, each row by row."""

_LAYOUT_OPERATORS = ("Sigmoid", "Reshape", "Transpose")


class YuNetGraph(NamedTuple):
    """The result of `rewrite_graph`."""

    model: bytes
    has_logits: bool
    """Whether the two scores still need the sigmoid function."""


def rewrite_graph(model: bytes) -> YuNetGraph:
    """Return `model` with the single output `OUTPUT_NAME`.

    The twelve heads are half of the nodes, and have too few channels for vector instructions. Those
    of each grid are therefore merged, unless they are quantized.
    """
    parsed = parse_model(model)
    graph = parsed.graph
    # The file declares a 640x640 input, although every layer is convolutional.
    *_, height, width = graph.input[0].type.tensor_type.shape.dim
    height.dim_param, width.dim_param = "height", "width"
    producers = {name: node for node in graph.node for name in node.output}
    grids = [[f"{head}_{px}" for head in HEAD_NAMES] for px in STRIDES_PX]
    heads = [[_trace_head(producers, name) for name in grid] for grid in grids]
    is_mergeable = all(map(_are_mergeable, heads))
    if is_mergeable:
        tables = [_merge_heads(graph, grid) for grid in heads]
    else:
        tables = [_concatenate_outputs(graph, grid) for grid in grids]
    _add_node(graph, "Concat", tables, axis=1)
    graph.node[-1].output[0] = graph.output[0].name = OUTPUT_NAME
    del graph.output[1:]
    graph.output[0].type.tensor_type.ClearField("shape")
    graph.ClearField("value_info")
    _remove_unused_nodes(graph)
    return YuNetGraph(bytes(parsed.SerializeToString()), has_logits=is_mergeable)


def _trace_head(producers: dict[str, Any], output_name: str) -> tuple[Any, Any]:
    """Return the last two layers: in a float model, a pointwise and a depthwise convolution."""
    node = producers[output_name]
    while node.op_type in _LAYOUT_OPERATORS:
        node = producers[node.input[0]]
    return producers[node.input[0]], node


def _are_mergeable(heads: list[tuple[Any, Any]]) -> bool:
    """Return whether all `heads` are two biased convolutions of one tensor."""
    layers = [layer for head in heads for layer in head]
    are_convolutions = all(layer.op_type == "Conv" and len(layer.input) == 3 for layer in layers)
    return are_convolutions and len({first.input[0] for first, _ in heads}) == 1


def _merge_heads(graph: Any, heads: list[tuple[Any, Any]]) -> str:
    """Add two convolutions that compute all `heads`. The runtime folds the weights on loading."""
    tensor = heads[0][0].input[0]
    for layers, group_count in zip(zip(*heads, strict=True), (1, CHANNEL_COUNT), strict=True):
        weights, biases = (
            _add_node(graph, "Concat", [layer.input[index] for layer in layers], axis=0)
            for index in (1, 2)
        )
        tensor = _add_node(graph, "Conv", [tensor, weights, biases], group=group_count)
        graph.node[-1].attribute.extend(
            each for each in layers[0].attribute if each.name != "group"
        )
    return _add_node(graph, "Flatten", [tensor], axis=2)


def _concatenate_outputs(graph: Any, output_names: list[str]) -> str:
    rows = _add_node(graph, "Flatten", [_add_node(graph, "Concat", output_names, axis=2)], axis=2)
    return _add_node(graph, "Transpose", [rows])


def _add_node(graph: Any, operator: str, inputs: list[str], **attributes: int) -> str:
    """Append a node, and return the name of its output."""
    output_name = f"{operator}_output_{len(graph.node)}"
    node = graph.node.add(op_type=operator, input=inputs, output=[output_name])
    for name, value in attributes.items():
        node.attribute.add(name=name, i=value, type="INT")
    return output_name


def _remove_unused_nodes(graph: Any) -> None:
    required_names = {OUTPUT_NAME}
    for index in reversed(range(len(graph.node))):
        if required_names.isdisjoint(graph.node[index].output):
            del graph.node[index]
        else:
            required_names.update(graph.node[index].input)
