"""The client's calls about rigs."""

from collections.abc import Sequence

from pydantic import TypeAdapter

from faultwright.client.http import Connection, path_to
from faultwright.records.lab import Hold, Rig


class RigCalls(Connection):
    def rigs(self) -> list[Rig]:
        return TypeAdapter(list[Rig]).validate_python(
            self._send_with_retries("GET", "/v1/rigs").json()["rigs"]
        )

    def quarantine(self, rig: str, reason: str) -> Rig:
        return Rig(
            **self._send_with_retries(
                "POST", path_to("rigs", rig, "quarantine"), json={"reason": reason}
            ).json()
        )

    def release(self, rig: str) -> Rig:
        return Rig(**self._send("POST", path_to("rigs", rig, "release")).json())

    def hold(self, rig: str, seconds: float, renew: str | None = None, within: Sequence[str] = ()) -> Hold:
        """Renew it until it is `granted`. `within` has the ids of the holds that a new one is nested in."""
        send = self._send_with_retries if renew else self._send
        body = {"seconds": seconds, "id": renew, **({"within": list(within)} if within else {})}
        return Hold(**send("POST", path_to("rigs", rig, "hold"), json=body).json())

    def queue_hold(
        self, seconds: float, *, rig: str | None = None, tags: Sequence[str] = (), within: Sequence[str] = ()
    ) -> Hold:
        """Wait in turn for a rig, or for any with these tags. Call `renew_hold` until it is `granted`."""
        body = {"seconds": seconds, "rig": rig or {"tags": list(tags)}, "within": list(within)}
        return Hold(**self._send("POST", "/v1/holds", json=body).json())

    def renew_hold(self, hold: str) -> Hold:
        """For a hold of `queue_hold`. While it waits, call this at least every 15 s."""
        return Hold(**self._send_with_retries("POST", path_to("holds", hold, "renew")).json())

    def end_hold(self, rig: str | None, hold: str) -> None:
        """It stays until its runs have ended. `rig` may be None for a hold of `queue_hold`."""
        path = path_to("holds", hold) if rig is None else path_to("rigs", rig, "hold", hold)
        self._send_with_retries("DELETE", path)
