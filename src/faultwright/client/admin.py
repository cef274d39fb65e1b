"""The operator's side of the HTTP API."""

from faultwright.client.http import Connection, path_to
from faultwright.records.admin import (
    Delivery,
    DeliveryFilter,
    DeliveryPage,
    Schedule,
    ScheduleRequest,
    SignIn,
    Subscription,
    SubscriptionRequest,
    Token,
    TokenRequest,
)


class AdminClient(Connection):
    """Manages tokens, webhooks and schedules over HTTP, with the method names of the service's classes."""

    def create_token(self, asked: TokenRequest) -> Token:
        return Token(**self._send("POST", "/v1/tokens", json=asked.model_dump()).json())

    def tokens(self) -> list[Token]:
        return [Token(**each) for each in self._send_with_retries("GET", "/v1/tokens").json()["tokens"]]

    def revoke_token(self, name: str) -> Token:
        return Token(**self._send_with_retries("DELETE", path_to("tokens", name)).json())

    def sign_in_code(self) -> SignIn:
        return SignIn(**self._send("POST", "/v1/sign-ins", json={"once": True}).json())

    def subscribe(self, asked: SubscriptionRequest) -> Subscription:
        body = asked.model_dump(exclude_defaults=True)  # An earlier service refuses the keys that it lacks.
        return Subscription(**self._send("POST", "/v1/webhooks", json=body).json())

    def subscriptions(self) -> list[Subscription]:
        return [
            Subscription(**each) for each in self._send_with_retries("GET", "/v1/webhooks").json()["webhooks"]
        ]

    def rotate(self, subscription: str, overlap: float) -> Subscription:
        path = path_to("webhooks", subscription, "rotate")
        return Subscription(**self._send("POST", path, json={"overlap": f"{overlap:f}"}).json())

    def unsubscribe(self, subscription: str) -> None:
        self._send("DELETE", path_to("webhooks", subscription))

    def deliveries(self, wanted: DeliveryFilter) -> DeliveryPage:
        return DeliveryPage(
            **self._send_with_retries(
                "GET", "/v1/deliveries", params=wanted.model_dump(exclude_none=True)
            ).json()
        )

    def redeliver(self, delivery: str) -> Delivery:
        return Delivery(**self._send("POST", path_to("deliveries", delivery, "redeliver")).json())

    def schedule(self, asked: ScheduleRequest) -> Schedule:
        body = asked.model_dump(mode="json", exclude_defaults=True)
        return Schedule(**self._send("POST", "/v1/schedules", json=body).json())

    def schedules(self) -> list[Schedule]:
        return [
            Schedule(**each) for each in self._send_with_retries("GET", "/v1/schedules").json()["schedules"]
        ]

    def unschedule(self, name: str) -> None:
        self._send("DELETE", path_to("schedules", name))
