from ai_edge_litert.interpreter import Interpreter


def undelegated_ops(bundle):
    """What LiteRT runs, traced back from the outputs: one DELEGATE for each XNNPACK partition, and any op outside."""
    interpreter = Interpreter(str(bundle / "model.tflite"))
    interpreter.allocate_tensors()
    makers = {
        int(tensor): op for op in interpreter._get_ops_details() for tensor in op["outputs"]
    }  # delegates come last
    ran, waiting = {}, [output["index"] for output in interpreter.get_output_details()]
    while waiting:
        op = makers.get(int(waiting.pop()))
        if op and op["index"] not in ran:
            ran[op["index"]] = op["op_name"]
            waiting += list(op["inputs"])
    return sorted(ran.values())
