"""Time volweave against its peers, side by side on one thread, and print the ratios."""

import argparse
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import books, commands, library
from benchmarks.stocks import stocks
from volweave.lab.simulated import listed_chain
from volweave.numerics.threads import one_thread

ON_ONE_FILE = (
    library.fit, library.thin, library.update, library.queries, library.inversion, library.reading, library.american,
    library.paper, library.scaling, books.greeks, books.paths, books.risk, commands.command, commands.batch,
)  # fmt: skip
GROUPS = [*(group.__name__ for group in ON_ONE_FILE), "stocks"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"any of {', '.join(GROUPS)}; all by default")
    parser.add_argument("--file", type=Path, help="a quote file that fits with no options; by default a simulated one")
    parser.add_argument("--panel", type=Path, help="for stocks: a Parquet file of many names; its last time is used")
    parser.add_argument("--against", type=Path, metavar="PYTHON", help="for stocks: a Python with another volweave")
    arguments = parser.parse_args()
    if unknown := set(arguments.groups) - set(GROUPS):
        parser.error(f"no such group: {', '.join(unknown)}")
    with TemporaryDirectory() as folder, one_thread():
        file = arguments.file or Path(folder, "simulated.csv")
        if arguments.file is None:
            listed_chain(55, 180).to_csv(file, index=False)
        groups = {group.__name__: partial(group, file) for group in ON_ONE_FILE}
        groups["stocks"] = partial(stocks, arguments.panel, arguments.against)
        print(f"{'Work':<50}{'Ours':>12}  {'Against':<36}{'Theirs':>10}  Ratio")
        for name in arguments.groups or GROUPS:
            try:
                for work, ours, against, theirs, unit in groups[name]():
                    ratio = f"{theirs / ours:.3g} times less" if ours < theirs else f"{ours / theirs:.3g} times more"
                    print(
                        f"{work:<50}{ours:>9.4g} {unit:<2}  {against:<36}{theirs:>7.4g} {unit:<2}  {ratio}", flush=True
                    )
            except ModuleNotFoundError as error:
                print(f"Skipped {name}, which needs: pip install {error.name}", file=sys.stderr)


main()
