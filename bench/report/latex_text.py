"""Any text as LaTeX that pdflatex compiles without further packages."""

import re
import unicodedata

_NAMED = {symbol: "\\" + symbol for symbol in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "|": r"\textbar{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
    "–": r"\textendash{}",
    # After a line break, [ and * would be read as its options.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
}
_MATHS = (
    r"†\dagger ‡\ddagger ±\pm −- ×\times ÷\div ·\cdot ≤\leq ≥\geq ≠\neq ≈\approx ∼\sim ∞\infty →\rightarrow "
    r"←\leftarrow ↑\uparrow ↓\downarrow ↔\leftrightarrow ⇒\Rightarrow ∈\in ∑\sum √\surd ∂\partial ∇\nabla ℓ\ell "
    r"⊕\oplus ⊗\otimes ∘\circ ★\star ∗\ast ∆\Delta µ\mu ²^2 ³^3 ¹^1 ϵ\epsilon ϕ\phi ς\varsigma οo"
)
_NAMED |= {entry[0]: f"${entry[1:]}$" for entry in _MATHS.split()}
_NAMED |= dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧ", "ABEZHIKMNOPTX", strict=True))
_GREEK = re.compile(r"GREEK (SMALL|CAPITAL) LETTER (\w+)")
_SET_AS_THEY_ARE = "æÆøØœŒßłŁı‘’“”—…§°©¿¡£€\xa0"
_ACCENTS = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c"
_ACCENT_COMMANDS = dict(zip(_ACCENTS + "\u0327\u0323", "`'^~=u.\"rHvcd", strict=True))


def _symbol(character: str) -> str:
    if character in _NAMED:
        return _NAMED[character]
    if character.isascii() or character in _SET_AS_THEY_ARE:
        return character if character.isprintable() else " "
    if greek := _GREEK.fullmatch(unicodedata.name(character, "")):
        name = greek[2].lower().replace("lamda", "lambda")
        if "Α" <= character <= "ω":
            return f"$\\{name.capitalize() if greek[1] == 'CAPITAL' else name}$"
    letter, *accents = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and letter.isalpha() and len(accents) == 1 and accents[0] in _ACCENT_COMMANDS:
        dotless = r"\i" if letter == "i" and accents[0] in _ACCENTS else letter
        return f"\\{_ACCENT_COMMANDS[accents[0]]}{{{dotless}}}"
    # XeLaTeX and LuaLaTeX take any character; pdflatex gets its letter without accents, or its number.
    plain = unicodedata.normalize("NFKD", character).encode("ascii", "ignore").decode()
    stand_in = escape(plain) or f"(U+{ord(character):04X})"
    return rf"\ifdefined\Umathchar {character}\else {stand_in}\fi{{}}" if character.isprintable() else " "


def escape(text: str) -> str:
    symbols = "".join(map(_symbol, unicodedata.normalize("NFC", text)))
    return re.sub("-(?=-)", "-{}", symbols)  # two hyphens would join into a dash
