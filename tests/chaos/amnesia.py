"""A plug-in that takes the injections out of the journal, which leaves Temporal's retries alone."""

from faultwright.vertical import Vertical
from faultwright_worker.lab.journal.file import Journal

FORGOTTEN = ("intent", "applied", "failed", "done", "taken_back")
_append = Journal.append


def append(journal, record):
    return 0 if record["kind"] in FORGOTTEN else _append(journal, record)


Journal.append = append
vertical = Vertical(name="amnesia", version="1")
