"""Compiling the tables that we write."""

import re
import subprocess
from pathlib import Path


def latex_complaints(*files):
    """Set the files on pages 5.5 inches wide, and return whatever did not fit."""
    body = "".join(rf"\input{{{file}}}\clearpage" for file in files)
    preamble = r"\documentclass[11pt]{article}\usepackage{booktabs}\setlength{\textwidth}{5.5in}"
    Path("paper.tex").write_text(rf"{preamble}\begin{{document}}{body}\end{{document}}")
    log = subprocess.check_output(["pdflatex", "-interaction=nonstopmode", "paper.tex"], text=True, errors="replace")
    return re.findall("Overfull.*|.*too large.*", log)
