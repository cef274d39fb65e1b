"""Takes a capture: several scrapes of the exporter, with the series that Prometheus would add."""

import time
from functools import cached_property
from typing import NamedTuple

import httpx

from faultwright.vertical import Refusal, Scraper, ScrapeRequest, show_duration
from faultwright_host.prometheus.capture import SCRAPES, Capture, Fault, Part, Scrape
from faultwright_host.prometheus.options import Options
from faultwright_host.prometheus.scraping import exposition
from faultwright_host.prometheus.scraping.exporters import Exporter, OwnExporter
from faultwright_host.prometheus.scraping.exposition import Samples

_MOST_BYTES = 16 << 20
_ATTEMPTS = 3
_SLOW = 3
"""Seconds. On a simulated substrate, two such scrapes that agree stand for all."""


class _Taken(NamedTuple):
    scrape: Scrape
    samples: Samples
    seconds: float


class ExporterScraper(Scraper):
    def __init__(self, exporter: Exporter, options: Options) -> None:
        self._exporter, self._options = exporter, options

    def capture(self, request: ScrapeRequest) -> bytes:
        exporter = self._exporter
        url, taken = self._undisturbed(request)
        if not request.faults and (error := next(filter(None, (each.scrape.error for each in taken)), None)):
            said = f". It said: {words}" if (words := exporter.last_words()) else ""
            raise Refusal(f"with no fault, the scrape of {exporter.name} failed: {error}{said}")
        capture = Capture(
            format="prometheus-scrapes/1",
            exporter=exporter.name,
            job=exporter.job,
            started_here=isinstance(exporter, OwnExporter),
            stopped=url is None,
            simulated=request.simulated,
            faults=tuple(Fault(**vars(each)) for each in request.faults),
            scrapes=tuple(each.scrape for each in taken),
            parts=tuple(
                Part(
                    name=each.name,
                    other_names=tuple(filter(None, (each.address, *each.aliases))),
                    rolls_up=bool(each.related),
                )
                for each in request.entities()
            ),
            series=exposition.side_by_side([each.samples | _added(each) for each in taken]),
        )
        return capture.model_dump_json(exclude_defaults=True).encode()

    def close(self) -> None:
        self._exporter.close()
        if client := self.__dict__.pop("_client", None):
            client.close()

    def _undisturbed(self, request: ScrapeRequest) -> tuple[str | None, list[_Taken]]:
        """A failure that the fault did not cause would set off `up == 0`, so one in doubt is tried again."""
        for attempt in range(1, _ATTEMPTS + 1):
            url = self._exporter.url(request)
            taken = self._scrapes(url, request)
            failures = sum(bool(each.scrape.error) for each in taken)
            if not (url and failures):
                return url, taken
            if self._exporter.was_ended():
                continue
            if failures == len(taken) or attempt > 1:
                return url, taken
        raise Refusal(f"the exporter {self._exporter.name} was ended during the capture, {_ATTEMPTS} times")

    def _scrapes(self, url: str | None, request: ScrapeRequest) -> list[_Taken]:
        options, taken, first = self._options, list[_Taken](), time.monotonic()
        for step in range(SCRAPES):
            if request.simulated:
                request.sleep(0)
                request.tick(step, options.scrape_interval)
            else:
                request.sleep(options.spacing if step else 0)
            began, at = time.monotonic(), time.time()
            samples, error = self._scrape(url) if url else ({}, "the exporter is down")
            offset = step * options.scrape_interval if request.simulated else began - first
            taken.append(_Taken(Scrape(at=at, offset=offset, error=error), samples, time.monotonic() - began))
            if request.simulated and step == 1 and _slow_and_alike(*taken):
                break
        return taken

    def _scrape(self, url: str) -> tuple[Samples, str | None]:
        limit, body = self._options.scrape_timeout, bytearray()
        deadline = time.monotonic() + limit
        try:
            with self._client.stream("GET", url) as reply:
                if reply.status_code != 200:
                    return {}, f"it answered with HTTP status {reply.status_code}"
                for chunk in reply.iter_bytes():
                    body += chunk
                    if len(body) > _MOST_BYTES:
                        raise Refusal(f"a scrape has more than the limit of {_MOST_BYTES >> 20} MiB")
                    if time.monotonic() > deadline:
                        raise httpx.TimeoutException("")
            return exposition.parse(body.decode()), None
        except httpx.TimeoutException:
            return {}, f"it took longer than the scrape_timeout of {show_duration(limit)}"
        except (httpx.HTTPError, ValueError) as error:
            return {}, str(error) or type(error).__name__
        except httpx.InvalidURL as error:
            raise Refusal(f"{self._exporter.name} cannot be scraped: {error}") from None
        except exposition.TooManySeries:
            raise Refusal(f"a scrape has more than the limit of {exposition.MOST_SERIES:,} series") from None

    @cached_property
    def _client(self) -> httpx.Client:
        headers = {
            "Accept": "text/plain;version=0.0.4",
            "Accept-Encoding": "identity",
            "Connection": "close",
            "X-Prometheus-Scrape-Timeout-Seconds": f"{self._options.scrape_timeout:g}",
        }
        # Loading the system's certificates takes time, and an exporter of our own has no TLS.
        verify = not isinstance(self._exporter, OwnExporter) and httpx.create_ssl_context()
        return httpx.Client(
            headers=headers, timeout=self._options.scrape_timeout, trust_env=False, verify=verify
        )


def _added(taken: _Taken) -> Samples:
    values = {
        "up": 0 if taken.scrape.error else 1,
        "scrape_duration_seconds": taken.seconds,
        "scrape_samples_scraped": len(taken.samples),
        "scrape_samples_post_metric_relabeling": len(taken.samples),
    }
    return {(name, ()): ("gauge", value) for name, value in values.items()}


def _slow_and_alike(*taken: _Taken) -> bool:
    first, second = (
        {key: str(value) for key, (_, value) in each.samples.items() if "duration" not in key[0]}
        for each in taken
    )
    return min(each.seconds for each in taken) > _SLOW and first == second
