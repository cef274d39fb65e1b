"""Checks a submission as far as the service can, before a lab host has seen it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from faultwright.config import secret_urls
from faultwright.config.webhook_allowlist import WebhookAllowlist
from faultwright.errors import FaultwrightError, UnknownName
from faultwright.plugins.catalog import Catalog
from faultwright.protocol.hosts import Needs, Offer
from faultwright.protocol.stored import Manifest
from faultwright.records.events import Outline
from faultwright.records.requests import LONGEST_LINE, ImageRequest, RunOptions, Tags
from faultwright.scenario.bundle import Bundle
from faultwright.scenario.model import Scenario
from faultwright.scenario.planning.coverage import check_every_arm_is_judged
from faultwright.scenario.planning.phases import unrolled_count
from faultwright.scenario.planning.plan import compile_plan, name_of
from faultwright.scenario.template.combinations import naming
from faultwright.service.submitting.likeness import Submitted, sources_of
from faultwright.service.unit_of_work import UnitOfWork
from faultwright.store.lab import hosts
from faultwright.syntax.encoding import ScenarioError
from faultwright.syntax.image_names import is_file
from faultwright.syntax.plain_text import as_unicode

if TYPE_CHECKING:
    from faultwright.config.ciphers import Cipher

_TITLES = 200
"""Of how many phases the titles are kept, to name those that never run."""


@dataclass(frozen=True)
class ValidSubmission:
    name: str
    submitted: Submitted
    needs: Needs
    outline: Outline

    @property
    def scenario(self) -> Scenario:
        return self.submitted.scenario

    @property
    def manifest(self) -> Manifest:
        return self.submitted.manifest


@dataclass(frozen=True, kw_only=True)
class Validator:
    uow: UnitOfWork
    catalog: Catalog
    owner: str
    """The owner whose lab hosts would run the scenario."""
    trusted: bool
    """Whether a scenario may name the lab host's own addresses and files, as a local one may."""
    allowlist: WebhookAllowlist
    signs_callbacks: bool
    """Whether the service has a secret to sign a `callback_url`'s webhooks with."""
    cipher: "Cipher | None" = None
    """Encrypts a `callback_url` that is a credential."""

    def stored_callback(self, url: str | None) -> str | None:
        stored = url and secret_urls.sealed(url, self.cipher)
        if stored and len(stored) > LONGEST_LINE:
            raise FaultwrightError(
                "callback_url: it is too long to be stored encrypted. Subscribe it instead"
            )
        return stored

    def stored_options(self, options: RunOptions) -> RunOptions:
        return options.model_copy(update={"callback_url": self.stored_callback(options.callback_url)})

    def check_callback(self, url: str | None) -> None:
        if url:
            self.allowlist.check(url)
            if not self.signs_callbacks:
                raise FaultwrightError(
                    "callback_url: this service has no FAULTWRIGHT_WEBHOOK_SECRET to sign with"
                )

    def check_image(self, image: ImageRequest | None) -> None:
        if image and is_file(image.url) and not self.trusted:
            raise FaultwrightError("image.url: a service takes an http or https URL, and not a file")

    def validate(self, bundle: Bundle, options: RunOptions, manifest: Manifest) -> ValidSubmission:
        """Raises `FaultwrightError` if the submission must be refused."""
        self.check_callback(options.callback_url)
        self.check_image(options.image)
        if options.image and options.rejudge:
            raise FaultwrightError("a rejudge takes no image: it grades stored captures, and touches no rig")
        with self.uow.read() as connection:
            offers = [host.offer for host in hosts.known(connection, self.owner)]
        with naming(bundle.variables):
            return _validate_scenario(bundle, options, manifest, self.catalog, offers, trusted=self.trusted)


def _validate_scenario(
    bundle: Bundle,
    options: RunOptions,
    manifest: Manifest,
    catalog: Catalog,
    offers: Sequence[Offer],
    *,
    trusted: bool,
) -> ValidSubmission:
    """Raises `ScenarioError`. A name that only a lab host knows is accepted, and that host checks it."""
    document = bundle.document()
    scenario = Scenario.of(document, trusted=trusted)
    try:
        locate, earlier = partial(bundle.locate, Path("/")), bool(options.baseline or options.rejudge)
        plan = compile_plan(document, catalog, locate, trusted=trusted, may_have_earlier_run=earlier)
        check_every_arm_is_judged(plan)
        outline = Outline(phases=len(plan.phases), titles=[each.title for each in plan.phases[:_TITLES]])
    except ScenarioError as error:
        if not (isinstance(error.__cause__, UnknownName) and _offered(error.__cause__, offers)):
            raise
        outline = Outline(phases=1 if scenario.sweep else unrolled_count(scenario.phases))
    rig, tags = (scenario.rig.name, list(scenario.rig.tags)) if scenario.rig else (None, [])
    if options.rig:
        rig, tags = (None, options.rig.tags) if isinstance(options.rig, Tags) else (options.rig, [])
    if options.image and not (rig or tags):
        raise FaultwrightError(
            "image: this scenario uses no rig, so nothing would be installed. Name a rig, or run it "
            "without the image"
        )
    default = [catalog.default_referee] if catalog.default_referee and scenario.refereed else []
    needs = Needs(
        tier=scenario.substrate,
        referees=scenario.referees() or default,
        verbs=sorted(scenario.verbs()),
        sweep=scenario.sweep is not None,
        baseline=options.baseline,
        rig=rig,
        tags=tags,
        hold=options.hold,
        image=options.image.to_fetch() if options.image else None,
        on_mismatch=options.on_mismatch,
    )
    submitted = Submitted(manifest, scenario, sources_of(bundle), bundle.values())
    return ValidSubmission(name_of(scenario, as_unicode(bundle.label)), submitted, needs, outline)


def _offered(unknown: UnknownName, offers: Sequence[Offer]) -> bool:
    return any(
        unknown.name
        in {"tier": each.tiers, "verb": each.verbs, "referee": each.referees}.get(unknown.kind, ())
        for each in offers
    )
