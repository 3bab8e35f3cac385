"""The command that learns a prior."""

import json
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import volweave as vw
from volweave.cli.arguments import (
    AsJson,
    Inputs,
    Workers,
)
from volweave.cli.outputs import print_failures
from volweave.cli.running import printable, progress_bar, say
from volweave.storage.targets import check_outputs, files_read
lazy from volweave.storage.shape_file import is_shape_file


def learn(
    inputs: Inputs,
    reading: dict[str, Any],
    output: Annotated[Path, Option("--output", "-o", help="Save the prior here, as JSON.", show_default=False)],
    from_scratch: Annotated[
        bool, Option("--from-scratch", help="Start from the figures set by hand, not from volweave's own prior.")
    ] = False,
    workers: Workers = None,
    as_json: AsJson = False,
) -> None:
    """Learn a prior from many chains, for the --shape of fit, update and batch, and report its gain on some held out.

    Example: volweave learn history/ -o shape.json
    """
    target = output.expanduser()
    check_outputs(files_read(inputs, reading), output)
    is_among_inputs = any(target.resolve().is_relative_to(path.expanduser().resolve()) for path in inputs)
    if is_among_inputs and target.is_file() and not is_shape_file(target):
        raise vw.InputError(f"{output} is in a folder of inputs, and is no saved shape. Write somewhere else.")
    with ExitStack() as bar:
        advance = {}

        def progress(stage: str, done: int, total: int) -> None:
            if stage not in advance:
                bar.close()
                advance[stage] = bar.enter_context(progress_bar(stage))
            advance[stage](done, total)

        shape = vw.learn(inputs, from_scratch=from_scratch, workers=workers, progress=progress, **reading)
    shape.save(output)
    assert shape.learned is not None
    if as_json:
        print(json.dumps(asdict(shape.learned), indent=2))
    else:
        print(printable(shape.summary()))
        if left_out := shape.learned.left_out:
            print(f"Left out: {len(left_out):,}. With --json, all are listed.")
        print_failures(left_out.items())
    say(f"Wrote {output}")
