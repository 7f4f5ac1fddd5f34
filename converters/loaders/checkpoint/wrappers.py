"""Modules that only pass their input to the real model: for several GPUs, for compiling, or for averaging weights."""

from typing import Any

from torch import nn

WRAPPERS = (
    "torch.nn.parallel.data_parallel.DataParallel",
    "torch.nn.parallel.distributed.DistributedDataParallel",
    "torch._dynamo.eval_frame.OptimizedModule",
    "torch.optim.swa_utils.AveragedModel",
)


class Wrapper(nn.Module):
    """Stands in for any of them."""

    def forward(self, *arguments: Any, **keywords: Any) -> Any:
        return next(self.children())(*arguments, **keywords)


def is_wrapper(module: nn.Module) -> bool:
    return type(module) is Wrapper or f"{type(module).__module__}.{type(module).__name__}" in WRAPPERS


def unwrapped(network: nn.Module) -> nn.Module:
    while is_wrapper(network) and not (network._forward_hooks or network._forward_pre_hooks):
        network = next(network.children())
    return network


def for_inference(network: nn.Module) -> nn.Module:
    network.cpu().float().eval()  # a model's own `train` often returns nothing
    return network
