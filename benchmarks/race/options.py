"""The command-line options of the scripts that race."""

import argparse
import json
from pathlib import Path

from .entrants import ENTRANTS
from .referee import Referee
from .verdict import judge


def make_parser(description, output, cap):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--environments", nargs="+", default=[], metavar="FOLDER", help="with peers, and bin/python or bin/Rscript")
    add("--peers", nargs="+", choices=list(ENTRANTS)[1:], help="only these; by default, all that are installed")
    add("--output", type=Path, default=Path(output), help=f"the JSON file to add results to (default {output})")
    add("--again", action="store_true", help="of the peers, run only each case's fastest in the output file")
    add("--cap", type=float, default=cap, help=f"seconds for one fit of a peer (default {cap})")
    add("--repeats", type=int, default=3)
    return parser


def make_referee(arguments):
    return Referee(arguments.environments, arguments.peers, arguments.cap, arguments.repeats)


def chosen_peers(arguments, case):
    """None for all of them."""
    known = json.loads(arguments.output.read_text())["cases"] if arguments.again and arguments.output.exists() else {}
    return [judge(known[case]).peer] if case in known else None
