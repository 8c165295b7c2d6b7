"""Compiling the tables and references that we write."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

needs_latex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex, which .ci/run installs")


def compiled(*command):
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]
    return done.stdout


def pdflatex():
    return compiled("pdflatex", "-interaction=nonstopmode", "paper.tex")


def latex_complaints(*files):
    """Set the files on pages 5.5 inches wide, and return whatever did not fit."""
    body = "".join(rf"\input{{{file}}}\clearpage" for file in files)
    preamble = r"\documentclass[11pt]{article}\usepackage{booktabs}\setlength{\textwidth}{5.5in}"
    Path("paper.tex").write_text(rf"{preamble}\begin{{document}}{body}\end{{document}}")
    return re.findall("Overfull.*|.*too large.*", pdflatex())


def typeset_bibliography(file):
    """Compile a paper that cites every entry of a .bib file, and return the LaTeX that BibTeX made of them."""
    body = rf"\nocite{{*}}\bibliographystyle{{plain}}\bibliography{{{file}}}"
    Path("paper.tex").write_text(rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}")
    pdflatex()
    assert "Warning" not in compiled("bibtex", "paper")
    pdflatex()
    return Path("paper.bbl").read_text("utf-8")
