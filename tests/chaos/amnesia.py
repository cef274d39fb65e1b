"""A plug-in that takes the injections out of the journal, which leaves Temporal's retries alone."""

from faultwright.vertical import Vertical
from faultwright_worker.lab.journal.file import JournalFile

FORGOTTEN = ("intent", "applied", "failed", "done", "taken_back")
_append = JournalFile.append


def append(journal, record):
    return 0 if record["kind"] in FORGOTTEN else _append(journal, record)


JournalFile.append = append
vertical = Vertical(name="amnesia", version="1")
