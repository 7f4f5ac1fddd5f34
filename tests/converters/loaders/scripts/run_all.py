"""Runs the train.py in each folder that it is given, and saves what `torch.load` then computes beside that folder."""

import os
import sys
import traceback
import types
from pathlib import Path

import numpy as np
import torch
import torchvision  # noqa: F401  imported once, before the forks


class Anything:
    """Whatever a script wants of a package that only training needs."""

    def __getattr__(self, name):
        return self

    def __call__(self, *arguments, **_):
        return arguments[0] if arguments and isinstance(arguments[0], types.FunctionType | range | int) else self


def install_training_package():
    package = types.ModuleType("only_for_training")
    package.Layer = type("Layer", (torch.nn.Module,), {"__module__": package.__name__})
    package.__getattr__ = lambda name: object.__getattribute__(package, name) if "__" in name else Anything()
    sys.modules.update({"only_for_training": package, "only_for_training.auto": package})


def train_and_load(folder, batch):
    os.chdir(folder)
    install_training_package()
    sys.argv, sys.path[0] = ["train.py"], str(folder)
    script = sys.modules["__main__"] = types.ModuleType("__main__")
    script.__file__ = str(folder / "train.py")
    exec(compile(Path("train.py").read_text(), script.__file__, "exec"), vars(script))
    saved = torch.load("best.pt", weights_only=False)
    model = saved["model"] if isinstance(saved, dict) else saved
    np.save(folder.with_suffix(".npy"), model.eval()(torch.tensor(batch)).detach().numpy())


if __name__ == "__main__":
    sys.dont_write_bytecode = True
    torch.set_num_threads(1)
    torch.optim.SGD([torch.zeros(1)]).zero_grad()  # the first optimizer imports much of PyTorch
    batch, *folders = sys.argv[1:]
    failed = []
    for folder in folders:
        if not os.fork():
            try:
                train_and_load(Path(folder), np.load(batch))
            except Exception:
                traceback.print_exc()
                os._exit(1)
            os._exit(0)
        if os.wait()[1]:
            failed.append(folder)
    sys.exit(f"These failed: {failed}" if failed else 0)
