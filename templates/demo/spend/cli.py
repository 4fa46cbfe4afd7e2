import argparse
from pathlib import Path

from spend.expenses import as_table, parse


def run(argv=None):
    parser = argparse.ArgumentParser(prog="spend")
    parser.add_argument("file", type=Path)
    options = parser.parse_args(argv)

    expenses = parse(options.file.read_text(encoding="utf-8"))
    return as_table(expenses)
