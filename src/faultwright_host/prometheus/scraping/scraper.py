"""Takes a capture: several scrapes of the exporter, with the series that Prometheus would add."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from faultwright.vertical import Refusal, Scraper, ScrapeRequest
from faultwright_host.prometheus.capture import SCRAPES, Capture, Fault, Part, Scrape
from faultwright_host.prometheus.options import Options
from faultwright_host.prometheus.scraping import exposition
from faultwright_host.prometheus.scraping.exporters import Exporter, OwnExporter
from faultwright_host.prometheus.scraping.exposition import Exposition
from faultwright_host.prometheus.scraping.fetching import ScrapeFailed, fetch

_NOTHING = Exposition({}, {})
_ATTEMPTS = 3
_SLOW = 3
"""Seconds. On a simulated substrate, two such scrapes that agree stand for all."""


class _Taken(NamedTuple):
    scrape: Scrape
    read: Exposition
    seconds: float


class ExporterScraper(Scraper):
    def __init__(self, exporter: Exporter, options: Options) -> None:
        self._exporter, self._options = exporter, options

    def capture(self, request: ScrapeRequest) -> bytes:
        exporter = self._exporter
        url, taken = self._undisturbed(request)
        if not request.faults and (error := next(filter(None, (each.scrape.error for each in taken)), None)):
            said = exporter.last_words()
            raise Refusal(f"with no fault, the scrape of {exporter.name} failed: {error}{said}")
        capture = Capture(
            format="prometheus-scrapes/1",
            exporter=exporter.name,
            job=exporter.job,
            started_here=isinstance(exporter, OwnExporter),
            process=exporter.process,
            stopped=url is None,
            simulated=request.simulated,
            faults=tuple(Fault(**vars(each)) for each in request.faults),
            scrapes=tuple(each.scrape for each in taken),
            parts=tuple(
                Part(
                    name=each.name,
                    other_names=tuple(filter(None, (each.address, *each.aliases))),
                    kind=each.kind,
                    rolls_up=bool(each.related),
                )
                for each in request.entities()
            ),
            series=exposition.side_by_side(list(map(_with_added, taken))),
        )
        return capture.model_dump_json(exclude_defaults=True).encode()

    def close(self) -> None:
        self._exporter.close()

    def _undisturbed(self, request: ScrapeRequest) -> tuple[str | None, list[_Taken]]:
        """Series that a hiccup took from one scrape would be put down to the fault, so it is tried again."""
        for attempt in range(1, _ATTEMPTS + 1):
            url = self._exporter.url(request)
            taken = self._scrapes(url, request)
            if url and any(each.scrape.error for each in taken) and self._exporter.was_ended():
                continue
            if attempt > 1 or all(each.read.samples.keys() == taken[0].read.samples.keys() for each in taken):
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
            read, error = self._scrape(url) if url else (_NOTHING, "the exporter is down")
            offset = step * options.scrape_interval if request.simulated else began - first
            taken.append(_Taken(Scrape(at=at, offset=offset, error=error), read, time.monotonic() - began))
            if request.simulated and step == 1 and _slow_and_alike(taken):
                break
        return taken

    def _scrape(self, url: str) -> tuple[Exposition, str | None]:
        try:
            return exposition.parse(fetch(url, self._options.scrape_timeout).decode()), None
        except (ScrapeFailed, ValueError) as error:
            return _NOTHING, str(error)


def _with_added(taken: _Taken) -> Exposition:
    samples, types = taken.read
    added = {
        "up": 0 if taken.scrape.error else 1,
        "scrape_duration_seconds": taken.seconds,
        "scrape_samples_scraped": len(samples),
        "scrape_samples_post_metric_relabeling": len(samples),
    }
    values: dict[exposition.Key, float] = {(name, ()): float(value) for name, value in added.items()}
    return Exposition({**samples, **values}, types | dict.fromkeys(added, "gauge"))


def _slow_and_alike(taken: Sequence[_Taken]) -> bool:
    if min(each.seconds for each in taken) <= _SLOW:
        return False
    first, second = (
        {key: str(value) for key, value in each.read.samples.items() if "duration" not in key[0]}
        for each in taken
    )
    return first == second
