"""The options of the `prometheus` referee."""

import re
from collections.abc import Mapping
from typing import Annotated, ClassVar, Self

from pydantic import Field, field_validator, model_validator

from faultwright.vertical import HOST_ONLY, Duration, HostPath, Model, Name, problem_at

_MOST_SCRAPES = 9000
"""promtool fails a query that holds more than 10,000 samples."""


class Options(Model):
    spellings: ClassVar[Mapping[str, str]] = {"interval": "scrape_interval"}

    job: Name | None = Field(
        None, description="The target's job label. Default: the exporter's, such as node"
    )
    instance: Name = Field("server", description="The target's instance label")
    labels: dict[str, str] = Field({}, description="Further labels of the target, as in {env: prod}")
    scrape_interval: Annotated[Duration, Field(ge=1, le=300)] = Field(15, description="Default: 15s")
    evaluation_interval: Annotated[Duration, Field(ge=1, le=3600)] = Field(
        60, description="For a group with no interval of its own. Default: 1m"
    )
    scrape_timeout: Annotated[Duration, Field(gt=0, le=300)] = Field(10, description="Default: 10s")
    horizon: Annotated[Duration, Field(gt=0)] = Field(
        86400, description="A rule that needs more virtual time than this is untested. Default: 1d"
    )
    spacing: Annotated[Duration, Field(gt=0, le=300)] = Field(
        2, description="On equipment, the real time between the scrapes of a capture. Default: 2s"
    )
    exporter: Annotated[HostPath | None, HOST_ONLY] = Field(
        None, description="A TOML file that describes the exporter. Default: the rig's, or else the tier's"
    )

    @field_validator("exporter", mode="before")
    @classmethod
    def _is_no_url(cls, raw: object) -> object:
        if "://" in str(raw):
            raise ValueError(
                "'exporter' takes a TOML file here. A running one's URL belongs in a rig's inventory"
            )
        return raw

    @model_validator(mode="after")
    def _labels_are_usable(self) -> Self:
        for name in self.labels:
            if not re.fullmatch(r"(?!__)[A-Za-z_][A-Za-z0-9_]*", name):
                raise problem_at("labels", f"{name!r} cannot be a label's name. Use letters, digits and '_'")
            if name in ("job", "instance") and name in self.model_fields_set:
                raise problem_at("labels", f"{name!r} is given twice. Keep one")
        return self

    @property
    def longest_need(self) -> float:
        """The most virtual time that a rule may need."""
        return min(self.horizon, _MOST_SCRAPES * self.scrape_interval)

    def target_labels(self, usual_job: str) -> dict[str, str]:
        labels = {"job": self.job or usual_job, "instance": self.instance, **self.labels}
        return {name: value for name, value in labels.items() if value}
