"""Adds reproducible noise to the readings of a fixed tree."""

import hashlib
import math
from contextlib import nullcontext
from functools import partial
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from faultwright.vertical import Model
from faultwright_bmc.redfish.index import Index, Sensor
from faultwright_bmc.redfish.overlay import Overlay
from faultwright_bmc.redfish.parts.inventory import Inventory
from faultwright_bmc.redfish.readings import is_reporting, reading_of, thresholds_of, with_reading
from faultwright_bmc.redfish.source import Document, Reply, Source


class Noise(Model):
    shorthand = "amplitude"

    amplitude: Annotated[float, Field(gt=0, le=100)] = 1
    """The largest swing, in percent of the reading."""
    seed: int = 0


def _on_or_off(raw: Any) -> Any:
    word = str(raw).lower()
    return {} if word in ("true", "yes", "on") else None if word in ("false", "no", "off", "0") else raw


NoiseSetting = Annotated[
    Noise | None, BeforeValidator(_on_or_off, json_schema_input_type=Noise | bool | Literal[0] | None)
]


class NoisySource:
    """A source whose readings depend on the seed, the sensor and `capture`, and on nothing else."""

    def __init__(self, source: Source, noise: Noise) -> None:
        self.capture = 0
        self._seed = noise.seed
        self._overlay = Overlay(source)
        inventory = Inventory(Index(source), lambda _: nullcontext(source))
        for sensor in inventory.index.sensors:
            shown = self._overlay.show(sensor) or {}
            if is_reporting(shown) and (rest := reading_of(shown)) is not None and math.isfinite(rest):
                room = (abs(limit - rest) / 2 for limit in thresholds_of(shown).values())
                if swing := min([(abs(rest) or 1) * noise.amplitude / 100, *room]):
                    inventory.find_views(sensor)
                    self._overlay.edit(sensor, "noise", partial(self._moved, sensor, rest, swing))

    def reply(self, link: str) -> Reply:
        return self._overlay.reply(link)

    def _moved(self, sensor: Sensor, rest: float, swing: float, view: Document) -> Document:
        # Cycle through a low, a middle and a high band. Purely random values sometimes look like a
        # trend to the referee, and two bands look like an oscillation.
        band = (self._draw(sensor.address) + self.capture) % 3 - 1
        share = band * 0.75 + (self._draw(sensor.address, self.capture) - 128) / 512
        value = round(rest + share * swing, 3 - math.floor(math.log10(swing)))
        # A small swing would be lost in rounding, and the sensor would look stuck.
        return with_reading(view, value, sensor.document, exact=swing < 2)

    def _draw(self, *key: object) -> int:
        """From 0 to 255."""
        return hashlib.sha256(ascii((self._seed, *key)).encode()).digest()[0]
