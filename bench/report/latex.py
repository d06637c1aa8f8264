"""Tables as LaTeX. They need the packages booktabs and graphicx."""

from bench.report.grid import Cell, Table
from bench.report.latex_text import escape


def _raised(marks: str) -> str:
    return rf"\textsuperscript{{{escape(marks)}}}" if marks else ""


def _cell(cell: Cell) -> str:
    number = escape(cell.number.replace("-", "−"))
    text = rf"\textbf{{{number}}}" if cell.best else rf"\underline{{{number}}}" if cell.second else number
    text += rf"{{\scriptsize{{}}{escape(cell.aside.replace('-', '−'))}}}" if cell.aside else ""
    # Marks take no width, so that the digits of a column line up.
    return text + (rf"\rlap{{{_raised(cell.marks)}}}" if cell.marks else "")


def _row(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"


def to_latex(table: Table) -> str:
    width, body = len(table.headings) + 1, [r"\toprule"]
    if table.groups:
        body.append(_row(["", *(rf"\multicolumn{{{span}}}{{c}}{{{escape(group)}}}" for group, span in table.groups)]))
        start, rules = 2, []
        for group, span in table.groups:
            if group:
                rules.append(rf"\cmidrule(lr){{{start}-{start + span - 1}}}")
            start += span
        body.append(" ".join(rules))
    body.append(_row([table.corner, *(escape(one.title) + _raised(one.footnotes) for one in table.headings)]))
    for section, lines in table.sections:
        body.append(r"\midrule")
        if section:
            body.append(_row([rf"\multicolumn{{{width}}}{{l}}{{\emph{{{escape(section)}}}}}"]))
        body += [_row([escape(line.label) + _raised(line.footnotes), *map(_cell, line.cells)]) for line in lines]
    notes = " ".join(_raised(letter) + escape(text) for letter, text in table.footnotes.items())
    return "\n".join(
        [
            r"% Needs \usepackage{booktabs,graphicx}",
            r"\begin{table*}",
            r"\centering",
            rf"\caption{{{escape(table.title.removesuffix('.'))}. {escape(table.caption)}}}",
            rf"\label{{{table.label}}}",
            r"\smallskip",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{l{'r' * (width - 1)}}}",
            *body,
            r"\bottomrule",
            r"\end{tabular}}",
            *([rf"\par\smallskip\parbox{{\linewidth}}{{\footnotesize {notes}}}"] if notes else []),
            r"\end{table*}",
            "",
        ]
    )
