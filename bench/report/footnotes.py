"""Footnote letters. Tables that share one `Footnotes` agree on what each letter means."""

from collections.abc import Iterable

LETTERS = "abcdefghijklmnoprstuvwxyz"
"""Unicode has no raised q."""


class Footnotes:
    def __init__(self) -> None:
        self._letters: dict[str, str] = {}

    def letters(self, texts: Iterable[str]) -> str:
        texts = list(texts)
        for text in texts:
            laps, place = divmod(len(self._letters), len(LETTERS))
            self._letters.setdefault(text, LETTERS[place] + "'" * laps)
        return ",".join(letter for text, letter in self._letters.items() if text in texts)

    def explained(self, used: Iterable[str]) -> dict[str, str]:
        """The text of each letter in these comma-separated lists."""
        letters = {letter for listed in used for letter in listed.split(",")}
        return {letter: text for text, letter in self._letters.items() if letter in letters}
