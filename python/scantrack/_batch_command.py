"""The `scantrack-batch` command."""

import argparse
import signal
import sys

DESCRIPTION = "Runs a subcommand of scantrack on each of many inputs, on a Dask cluster. A rerun skips what is done."


def main() -> int:
    """Gives 0 if every input is done, and otherwise 1."""
    parser = argparse.ArgumentParser(
        prog="scantrack-batch",
        description=DESCRIPTION,
        epilog="What follows -- goes to the subcommand: scantrack-batch tracks *.csv --out results -- --detector alice",
    )
    parser.add_argument("subcommand", help="tracks, odometry, slam or localize")
    parser.add_argument("inputs", nargs="+", metavar="INPUT", help="event files, bags or folders, as workers see them")
    parser.add_argument("--out", required=True, metavar="DIR", help="the folder for the results, on this host")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="such as tcp://head:8786 [default: a local cluster]")
    parser.add_argument(
        "--workers",
        type=int,
        metavar="N",
        help="of the local cluster [default: one for each GPU, or else for every four cores]",
    )
    own = sys.argv[1:]
    split = own.index("--") if "--" in own else len(own)
    given, unknown = parser.parse_known_args(own[:split])
    if unknown:
        parser.error(f"unknown arguments: {' '.join(unknown)}; the subcommand's own flags go after --")

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        from . import batch

        report = batch.run(
            given.subcommand, given.inputs, given.out, own[split + 1 :], cluster=given.scheduler, workers=given.workers
        )
    except (ImportError, OSError, ValueError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("interrupted; the same command carries on from here", file=sys.stderr)
        return 130
    for path, cause in report.failed.items():
        print(f"failed: {path}: {cause}", file=sys.stderr)
    computed = len(report.folders) - len(report.skipped)
    print(f"{computed} done, {len(report.skipped)} done before, {len(report.failed)} failed; results in {given.out}")
    return 1 if report.failed else 0


if __name__ == "__main__":
    sys.exit(main())
