"""Compiling what the tables give."""

import shutil
import subprocess
from pathlib import Path

import pytest

needs_latex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")


def document(body):
    return "\\documentclass{article}\\usepackage{booktabs,graphicx}\\begin{document}\n" + body + "\\end{document}\n"


def compiled(text, passes=1):
    """The log of the last pass."""
    Path("paper.tex").write_text(text, encoding="utf-8")
    for _ in range(passes):
        line = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
        output = subprocess.run(line, capture_output=True, text=True, errors="replace")
        assert output.returncode == 0 and "Overfull \\hbox" not in output.stdout, output.stdout
    return output.stdout
