"""What a run's workflow asks of the database."""

from dataclasses import dataclass

from temporalio import activity

from faultwright.bell import WORK
from faultwright.contracts import Ending, Entry, Orders
from faultwright.desk import Desk
from faultwright.store import lifecycle


@dataclass(frozen=True)
class Records:
    desk: Desk

    @activity.defn(no_thread_cancel_exception=True)
    def orders(self, run: str) -> Orders:
        with self.desk.writing() as connection:
            return lifecycle.orders(connection, run)

    @activity.defn(no_thread_cancel_exception=True)
    def record(self, entry: Entry) -> Orders:
        with self.desk.writing() as connection:
            orders = lifecycle.record(connection, entry)
        if entry.question:
            self.desk.bell.ring(WORK)
        return orders

    @activity.defn(no_thread_cancel_exception=True)
    def finish(self, ending: Ending) -> Ending:
        with self.desk.writing() as connection:
            ending = lifecycle.finish(connection, ending)
        self.desk.bell.ring(WORK)
        return ending
