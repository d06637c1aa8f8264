"""A TOML file that describes a log: its files, its columns and its times."""

import re
import tomllib
from datetime import date, datetime
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, field_validator

from bench.data.readers.files import matching, open_text
from bench.data.readers.tables import Headings, located, plain
from bench.errors import BenchError, refuse_unknown
from bench.validation import validated

REQUIRED = ("user_id", "time", "article_id")
LOG_HEADINGS = {
    "impression_id": "impressionid",
    "user_id": "userid",
    "time": "time|timestamp",
    "article_id": "articleid|itemid|newsid",
    "clicked": "clicked|isclicked|click|isclick|label",
}
ARTICLE_HEADINGS = {
    "article_id": "articleid|itemid|newsid|id",
    "title": "title|headline",
    "category": "category|categories",
    "subcategory": "subcategory|subcategories",
    "abstract": "abstract",
    "entities": "entities",
}
_HINTS = {
    "impression_id": "impression|request|list|view",
    "user_id": "user|reader|visitor|uid|member|customer|cookie",
    "time": "time|date|^ts$|when|_at$",
    "article_id": "article|item|story|news|doc|content|url",
    "clicked": "click|label",
    "title": "title|head",
}


class Description(BaseModel):
    log: str = ""
    articles: str | None = None
    like: Literal["globo", "adressa"] | None = None
    columns: dict[str, str] = {}
    article_columns: dict[str, str] = {}
    time_format: str | None = None
    time_zone: str = "UTC"
    encoding: str | None = None
    clicks_only: bool = False
    test_share: float = Field(0.2, gt=0, lt=1)
    test_from: datetime | date | str | int | None = None

    @field_validator("encoding")
    @classmethod
    def _is_known(cls, encoding: str) -> str | None:
        try:
            return None if "é".encode(encoding, "replace") == "é".encode() else encoding  # UTF-8 may have a mark
        except LookupError:
            raise ValueError("there is no such encoding") from None

    @staticmethod
    def of(given: dict[str, Any], where: str) -> "Description":
        found = validated(Description, given, where)
        refuse_unknown(f"column in {where}", found.columns, LOG_HEADINGS | ARTICLE_HEADINGS)
        refuse_unknown(f"column in {where}", found.article_columns, ARTICLE_HEADINGS)
        return found.over(shipped()[found.like]) if found.like else found

    def over(self, other: "Description") -> "Description":
        """With the other's settings where this one is silent."""
        merged = {name: getattr(other, name) | getattr(self, name) for name in ("columns", "article_columns")}
        return other.model_copy(update=self.model_dump(exclude_unset=True) | merged)

    @property
    def log_headings(self) -> Headings:
        given = {name: plain(heading) for name, heading in self.columns.items()}
        usual = ARTICLE_HEADINGS | LOG_HEADINGS
        return {name: pattern for name, pattern in (usual | given).items() if name != "clicked" or not self.clicks_only}

    @property
    def article_headings(self) -> Headings:
        """`columns` serves both files, but a list of articles may well use the usual names."""
        either = {
            name: f"{plain(self.columns[name])}|{usual}"
            for name, usual in ARTICLE_HEADINGS.items()
            if name in self.columns
        }
        return ARTICLE_HEADINGS | either | {name: plain(heading) for name, heading in self.article_columns.items()}

    def fits(self, columns: list[str]) -> bool:
        return set(REQUIRED) <= located(columns, self.log_headings).keys()


def shipped() -> dict[str, Description]:
    folder = files("bench.data.readers") / "descriptions"
    texts = {file.name.removesuffix(".toml"): file.read_text(encoding="utf-8") for file in folder.iterdir()}
    return {name: Description(**tomllib.loads(text)) for name, text in sorted(texts.items())}


def settings_in(path: Path) -> dict[str, Any]:
    """Nothing, unless this is a TOML file."""
    if path.suffix.lower() != ".toml" or not path.is_file():
        return {}
    try:
        with open_text(path) as text:
            return tomllib.loads(text.read())
    except tomllib.TOMLDecodeError as error:
        raise BenchError(f"{path} is not valid TOML: {error}. A path with backslashes needs 'single quotes'.") from None


def existing(description: Path, text: str) -> Path:
    """A path or pattern that the description gives, from its own folder."""
    if not matching(path := description.parent / Path(text).expanduser()):
        raise BenchError(f"{description} names {text}, but there is no such file in {description.parent}.")
    return path


def suggestion(start: dict[str, str], section: str, missing: list[str], unused: list[str]) -> str:
    """A description to write, with a guess at each missing column. One that is not needed is given only if guessed."""
    import tomlkit

    guesses, left = {}, list(unused)
    for name in missing:
        likely = [column for column in left if re.search(_HINTS[name], column, re.IGNORECASE)]
        if likely or name in (*REQUIRED, "title"):
            guesses[name] = left.pop(left.index(likely[0])) if likely else "YOUR COLUMN"
    return tomlkit.dumps(start | {section: guesses})
