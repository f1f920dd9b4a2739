"""Calls into the Triton back end, made so that they can run in another process."""

import dataclasses
import os
from collections import Counter
from contextlib import ExitStack
from functools import reduce
from unittest import mock

import numpy as np
import torch


class Watch:
    """Fails on an access that could race or fault on a GPU, which the interpreter would allow.

    A thread is a program and a lane. Within a launch, a thread may touch an address that another
    writes only if both belong to one program and a barrier lies between.
    """

    def __init__(self, builder):
        self.builder = builder
        for method, mask_at, writes in [
            ("create_masked_load", 1, False),
            ("create_masked_store", 2, True),
            ("create_atomic_rmw", 3, True),
        ]:
            setattr(builder, method, self.watched(getattr(builder, method), mask_at, writes))
        builder.create_barrier = self.barrier

    def launch(self, arguments):
        tensors = [each for each in arguments if torch.is_tensor(each)]
        self.spans = [
            (t.data_ptr(), t[(-1,) * t.ndim].data_ptr()) for t in tensors if t.numel() > 0
        ]
        self.readers, self.writers, self.barriers = {}, {}, 0

    def barrier(self):
        self.barriers += 1

    def watched(self, method, mask_at, writes):
        def access(*arguments):
            addresses = arguments[max(0, mask_at - 2)].data.ravel()
            for lane in np.flatnonzero(arguments[mask_at].data):
                self.touch(int(addresses[lane]), lane if len(addresses) > 1 else None, writes)
            return method(*arguments)

        return access

    def touch(self, address, lane, writes):
        assert any(first <= address <= last for first, last in self.spans), "out of bounds"
        this = self.builder.grid_idx, lane, self.barriers
        rivals = self.writers.get(address, set())
        for program, other_lane, barriers in (
            rivals | self.readers.get(address, set()) if writes else rivals
        ):
            assert program == this[0], "two programs race"
            assert other_lane == lane or barriers < self.barriers, "two lanes race"
        (self.writers if writes else self.readers).setdefault(address, set()).add(this)


watch = None


def start_interpreter():
    """Set up a fresh process. The flag only works before Triton is imported."""
    global watch
    os.environ["TRITON_INTERPRET"] = "1"
    from triton.runtime import interpreter

    torch.set_num_threads(1)
    torch.use_deterministic_algorithms(True)  # Scratch memory then starts as NaN.
    builder = interpreter.interpreter_builder
    watch = Watch(builder)
    # Most of the interpreter's time goes to overflow checks whose results it drops, and to
    # patching the language again for every call of a function within a kernel.
    builder.options = dataclasses.replace(builder.options, sanitize_overflow=False)
    interpreter._patch_lang(interpreter.tl.sum.fn)
    interpreter.InterpretedFunction.__call__ = lambda self, *a, **k: self.rewrite()(*a, **k)


def call(name, arguments, settings):
    """Return a back-end function's result, and how often it launched each kernel.

    `settings` replaces constants of the package, such as {"waves.BUSY_JOBS": 1}, for the call.
    """
    from torchgait.distances.kernels import cuda

    launches = Counter()
    kernel_type = type(cuda.sweeps.fill_tiles)
    run = kernel_type.run

    def counted(kernel, *args, **kwargs):
        launches[kernel.__name__] += 1
        if watch:
            watch.launch(args)
        return run(kernel, *args, **kwargs)

    with ExitStack() as stack, np.errstate(all="ignore"):
        stack.enter_context(mock.patch.object(kernel_type, "run", counted))
        for path, value in settings.items():
            *owners, attribute = path.split(".")
            owner = reduce(getattr, owners, cuda)
            stack.callback(setattr, owner, attribute, getattr(owner, attribute))
            setattr(owner, attribute, value)
        return getattr(cuda, name)(*arguments), launches
