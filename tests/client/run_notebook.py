"""Runs a notebook's cells in order, prints the value of each, and saves its figures. Any warning of Radkin's fails it.

It stands in for Jupyter, which would more than double the packages that the test installs.
"""

import ast
import json
import sys
import warnings
from pathlib import Path

import matplotlib.pyplot as plt

from radkin_client import RadkinWarning

warnings.simplefilter("error", RadkinWarning)
names = {}
for cell in json.loads(Path(sys.argv[1]).read_text("utf-8"))["cells"]:
    if cell["cell_type"] == "code":
        *first, last = ast.parse("".join(cell["source"])).body
        exec(compile(ast.Module(first, []), cell["id"], "exec"), names)
        exec(compile(ast.Interactive([last]), cell["id"], "single"), names)
for number in plt.get_fignums():
    plt.figure(number).savefig(f"figure-{number}.png")
