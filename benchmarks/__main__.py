"""Time volweave against its peers, side by side on one thread, and print the ratios."""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import books, commands, library
from volweave.lab.simulated import listed_chain
from volweave.numerics.threads import one_thread

GROUPS = {
    group.__name__: group
    for group in (
        library.fit, library.thin, library.queries, library.inversion, library.reading, library.american, library.paper,
        library.scaling, books.greeks, books.paths, books.risk, commands.command, commands.batch,
    )
}  # fmt: skip


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"any of {', '.join(GROUPS)}; all by default")
    parser.add_argument("--file", type=Path, help="a quote file that fits with no options; by default a simulated one")
    arguments = parser.parse_args()
    if unknown := set(arguments.groups) - set(GROUPS):
        parser.error(f"no such group: {', '.join(unknown)}")
    with TemporaryDirectory() as folder, one_thread():
        file = arguments.file or Path(folder, "simulated.csv")
        if arguments.file is None:
            listed_chain(55, 180).to_csv(file, index=False)
        print(f"{'Work':<50}{'Ours':>12}  {'Against':<36}{'Theirs':>10}  Ratio")
        for name in arguments.groups or GROUPS:
            try:
                for work, ours, against, theirs, unit in GROUPS[name](file):
                    ratio = f"{theirs / ours:.3g} times less" if ours < theirs else f"{ours / theirs:.3g} times more"
                    print(
                        f"{work:<50}{ours:>9.4g} {unit:<2}  {against:<36}{theirs:>7.4g} {unit:<2}  {ratio}", flush=True
                    )
            except ModuleNotFoundError as error:
                print(f"Skipped {name}, which needs: pip install {error.name}", file=sys.stderr)


main()
