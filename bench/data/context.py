"""What some data knows about a request besides its reader and candidates."""

from dataclasses import dataclass, replace

import numpy as np

from bench.data.hashing import fingerprint
from bench.data.ragged import Ragged, Rows, read_only

UNKNOWN = -1
UNLISTED_PAGE = -2
NO_DATE = np.iinfo(np.int64).max


@dataclass(frozen=True, eq=False)
class Context:
    devices: np.ndarray
    """Per request, the data's own number for the kind of device, or -1."""
    pages: np.ndarray
    """The row of the article that was being read: -1 for none, and -2 for one that the catalogue lacks."""
    sessions: np.ndarray
    """The data's own number for the session, or -1."""
    published: np.ndarray
    """Per article, in seconds since 1970. NO_DATE where it is unknown."""

    def __post_init__(self) -> None:
        vars(self).update({name: read_only(column) for name, column in vars(self).items()})

    @staticmethod
    def unknown(requests: int, articles: int) -> "Context":
        nothing = np.broadcast_to(np.int32(UNKNOWN), requests)
        return Context(nothing, nothing, nothing, np.broadcast_to(NO_DATE, articles))

    @staticmethod
    def concatenate(parts: list["Context"]) -> "Context":
        columns = [np.concatenate([vars(part)[name] for part in parts]) for name in ("devices", "pages", "sessions")]
        return Context(columns[0], columns[1], columns[2], parts[0].published)

    @property
    def page_lists(self) -> Ragged:
        """For each request, its page as a list of one article or none."""
        return Ragged.from_lengths(self.pages[self.pages >= 0], self.pages >= 0)

    @property
    def content(self) -> str:
        return fingerprint(*vars(self).values())

    def take(self, rows: Rows) -> "Context":
        return Context(self.devices[rows], self.pages[rows], self.sessions[rows], self.published)

    def anonymous(self, hidden: np.ndarray | bool = True) -> "Context":
        """The page and the session belong to the reader, and are hidden with them."""
        pages, sessions = (np.where(hidden, UNKNOWN, column) for column in (self.pages, self.sessions))
        return replace(self, pages=pages, sessions=sessions)

    def moved(self, rows: np.ndarray, articles: int) -> "Context":
        """For a catalogue in which the old articles have these rows."""
        published = np.full(articles, NO_DATE)
        published[rows] = self.published
        return replace(self, pages=np.where(self.pages >= 0, rows[self.pages.clip(0)], self.pages), published=published)
