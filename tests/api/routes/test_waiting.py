import asyncio

from support import services
from support.processes import TOKEN


def test_a_long_wait_ends_when_its_client_has_gone(parts):
    scope = {
        "type": "http",
        "method": "GET",
        "path": f"/v1/runs/{services.submit(parts)}",
        "query_string": b"wait=3600",
        "headers": [(b"authorization", f"Bearer {TOKEN}".encode())],
    }
    sent = []

    async def gone():
        return {"type": "http.disconnect"}

    async def send(message):
        sent.append(message)

    asyncio.run(asyncio.wait_for(services.app_of(parts)(scope, gone, send), 60))
    assert sent[0]["status"] == 200
