"""Files of quotes in, a prior out."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Unpack

from volweave.api.shapes import Shape
from volweave.batch.run import StrPath
from volweave.errors import InputError
from volweave.learning.derive import ROUNDS, derive
from volweave.learning.gathering import gather
from volweave.learning.holdout import hold_out, typical_miss
from volweave.models.mtgp.shape_prior import ShapePrior
from volweave.numerics.threads import one_thread
from volweave.storage.shape_file import Learned, default_shape, rounded
from volweave.vendors.options import ReadOptions, check_options, shows_options


@shows_options
def learn(
    inputs: StrPath | Sequence[StrPath],
    *,
    from_scratch: bool = False,
    workers: int | None = None,
    progress: Callable[[str, int, int], None] = lambda stage, done, total: None,
    **options: Unpack[ReadOptions],
) -> Shape:
    """Learn the prior of the default method from every chain in these files and folders.

    from_scratch: start from the figures that were set by hand, and not from the prior that comes with volweave.
    workers: the processes that fit the chains. By default, one a core.
    progress: is called with the stage, the steps done and their total.
    options: those of `read_chain`, for every chain.

    A script that calls this needs the usual `if __name__ == "__main__":` guard, as workers are processes.
    """
    check_options(options)
    paths = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    if not (isinstance(paths, Sequence) and all(isinstance(path, str | os.PathLike) for path in paths)):
        raise InputError(f"inputs is a {type(inputs).__name__}. Give files or folders; save a frame as Parquet first.")
    if workers is not None and workers < 1:
        raise InputError(f"workers is {workers}. Give one or more.")
    if isinstance(rate := options.get("rate"), str | os.PathLike):
        options["rate"] = Path(rate).expanduser().resolve()  # workers have their own working folders
    start = ShapePrior() if from_scratch else replace(default_shape(), names={})
    studies, left_out = gather(paths, start, options, workers, lambda *steps: progress("Fitting", *steps))
    if not studies:
        place, reason = next(iter(left_out.items()), ("The inputs", "They hold no quotes."))
        raise InputError(f"No chain can be learned from. {place}: {reason}")
    kept, held, labels = hold_out(studies)
    done, total, before, after = count(), ROUNDS * (1 + bool(held)), None, None

    def advance() -> None:
        progress("Learning", next(done), total)

    with one_thread():
        advance()
        if held:
            before, after = typical_miss(held, start), typical_miss(held, derive(start, kept, advance))
        shape = rounded(derive(start, studies, advance))
    return Shape(shape, Learned(len(studies), len({study.name for study in studies}), labels, before, after, left_out))
