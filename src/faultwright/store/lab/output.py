"""The chunks of output that lab hosts have sent. Each run's are numbered in the order of their arrival."""

from itertools import accumulate

from sqlalchemy import Connection, func, select

from faultwright.protocol.output import OutputChunk, OutputPiece
from faultwright.store.tables import output

_MOST_CHUNKS = 1000
_MOST_BYTES = 1 << 20


def latest(connection: Connection, run: str, moves: int) -> tuple[int, bool]:
    """How far the stored chunks of this log reach, and whether that is its end."""
    query = select(output.c.reaches, output.c.last).where(output.c.run == run, output.c.moves == moves)
    row = connection.execute(query.order_by(output.c.number.desc()).limit(1)).first()
    return (row.reaches, row.last) if row else (0, False)


def add(connection: Connection, run: str, chunk: OutputChunk) -> None:
    """Lock the run's row first."""
    before = connection.scalar(select(func.max(output.c.number)).where(output.c.run == run)) or 0
    values = {
        "moves": chunk.moves,
        "size": chunk.end - chunk.start,
        "reaches": chunk.end,
        "last": chunk.last,
        "pieces": [piece.model_dump(mode="json") for piece in chunk.pieces],
    }
    connection.execute(output.insert(), {"run": run, "number": before + 1, **values})


def after(connection: Connection, run: str, number: int) -> tuple[list[OutputPiece], int, bool]:
    """A page of the pieces that follow this chunk, the number of its last chunk, and whether more follow."""
    later = (output.c.run == run, output.c.number > number)
    query = select(output.c.size).where(*later).order_by(output.c.number).limit(_MOST_CHUNKS + 1)
    sizes = list(connection.scalars(query))
    taken = sum(1 for before in [0, *accumulate(sizes)][: len(sizes)][:_MOST_CHUNKS] if before < _MOST_BYTES)
    chunks = connection.scalars(select(output.c.pieces).where(*later).order_by(output.c.number).limit(taken))
    return [OutputPiece(**piece) for chunk in chunks for piece in chunk], number + taken, taken < len(sizes)


def complete_logs(connection: Connection, run: str) -> int:
    """How many of the run's rigs have had their last chunk sent."""
    query = select(func.count(output.c.moves.distinct())).where(output.c.run == run, output.c.last)
    return connection.scalar(query) or 0
