"""Rigs, and the holds that wait for them."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Table,
    false,
)

from faultwright.store.tables.columns import Json, SafeText, Serial, UtcDateTime, metadata

rigs = Table(
    "rigs",
    metadata,
    Column("name", SafeText, primary_key=True),
    Column("host", SafeText, nullable=False),
    Column("tiers", Json, nullable=False),
    Column("tags", Json, nullable=False),
    Column("epoch", BigInteger, nullable=False, default=0),
    Column("cleared", BigInteger, nullable=False, default=0),
    Column("run", SafeText),
    Column("quarantine", SafeText),
    Column("released_by", SafeText),
    Column("hold", Json),
    Column("offer", Json),
    # It has left the inventory that had it. The row stays, so that its epoch and its quarantine do.
    Column("retired", Boolean, nullable=False, server_default=false()),
    # The inventory file in which a local run last found it, if no lab host of the service had it.
    Column("local_inventory", SafeText),
    # The digest of the image that its last run with one left on it. It only orders the queue.
    Column("image", SafeText),
    Column("build", SafeText),
    # A hold has ended, and no run has had the rig since. Until this time, the next hold lets one go first.
    Column("runs_turn_until", UtcDateTime),
    # Its lock folder has not been compared with this row since a service started, so no run starts on it.
    Column("unchecked", Boolean, nullable=False, server_default=false()),
    # These six are explained with `Restriction` and `Mirrored`.
    Column("revision", BigInteger, nullable=False, server_default="0"),
    Column("mirrored", Json),
    Column("left_unfit_at", UtcDateTime),
    Column("released_at", UtcDateTime),
    Column("hold_ids", Json, nullable=False, server_default="[]"),
    Column("quarantine_ids", Json, nullable=False, server_default="[]"),
)

waiting_holds = Table(
    "waiting_holds",
    metadata,
    Column("seq", Serial, primary_key=True),
    Column("id", SafeText, nullable=False, unique=True),
    Column("hold", Json, nullable=False),
    Column("despite_quarantine", Boolean, nullable=False),
    sqlite_autoincrement=True,
)
