"""What a receipt must name to count for a cell today, and what has changed if it does not."""

from collections.abc import Mapping, Sequence

from crux_contracts.digest import digest_data
from crux_contracts.model.config import Comparator, Config, EngineSettings
from crux_contracts.model.criteria import Criteria
from crux_contracts.model.inventory import Inventory
from crux_contracts.model.placeholders import is_a_checkpoint
from crux_contracts.model.readiness import LAST_TAG
from crux_contracts.model.receipt import PROTOCOL, Inputs, Receipt, major_of
from crux_contracts.plan.planned import PlannedCell
from crux_contracts.project.project import Project
from crux_contracts.project.source import some

Replaced = Mapping[str, Sequence[str]]
NONE_REPLACED: Replaced = {}

_MAJOR = major_of(PROTOCOL)
_HOW_STARTED = {*EngineSettings.model_fields, "offline"} - {"url", "ca_file", "gentle"}


def has_our_protocol(receipt: Receipt) -> bool:
    return major_of(receipt.protocol) == _MAJOR


def _subject_as_started(config: Config) -> object:
    """It is dumped through `config`, whose schema is already built."""
    return config.model_dump(include={"subject": _HOW_STARTED}, exclude_defaults=True)["subject"]


def _as_started(engine: Comparator) -> object:
    """A subject's `version` is that of the release, and a comparator's is a command line."""
    return engine.model_dump(include=_HOW_STARTED | {"version"}, exclude_defaults=True)


def _surroundings(inventory: Inventory) -> list[object]:
    """Nothing where there are none, so that receipts which could name none stay fresh."""
    build = inventory.subject
    found: list[object] = [build.loads, build.variables, build.serves]
    return found if any(found) else []


def _has_the_side_files(planned: PlannedCell, receipt: Receipt) -> bool:
    """Protocol 1.0 named none, in its inventory either, though no safetensors model loads without them."""
    model = planned.cell.model
    if receipt.protocol == "1.0" and model and model.file.lower().endswith(".safetensors"):
        return False
    return receipt.inputs.side_files == planned.side_files.digest


class Freshness:
    """`source` is the digest of today's source. Without it, a receipt's source is not judged.

    `replaced` names, by host, the files of its build that are no longer those that were measured.
    """

    def __init__(
        self, project: Project, hosts: list[str], source: str | None, replaced: Replaced = NONE_REPLACED
    ) -> None:
        assert project.config, "only a project with a crux.yaml owes cells"
        config = project.config.value
        self._project = project
        self._pins = {name: engine.pin for name, engine in project.engines.items()}
        self._source = source
        self._replaced = {host: f"program ({some(list(names))} replaced)" for host, names in replaced.items()}
        self._inventories: dict[str, Inventory] = {
            host: inventory.value for host in hosts if (inventory := project.evidence.inventory(host))
        }
        subject = _subject_as_started(config)
        started = {
            host: [subject, config.hosts[host].backend, one.hardware.isa, one.hardware.gpu]
            for host, one in self._inventories.items()
        }
        self._setups = {
            host: digest_data([*started[host], *_surroundings(one)])
            for host, one in self._inventories.items()
        }
        self.former_setups = {self._setups[host]: digest_data(one) for host, one in started.items()}
        """By today's digest, the one that protocol 1.0 gave, which knew no libraries or variables."""
        engines: dict[str, EngineSettings] = {**project.engines, config.subject.name: config.subject}
        self._hf_engines = {name for name, engine in engines.items() if engine.adapter_as(name) == "hf"}
        self._of_checkpoints = {name for name, one in engines.items() if one.takes_a_checkpoint_as(name)}
        self._weights: dict[str, str] = {}
        self._comparators = {name: digest_data(_as_started(one)) for name, one in project.engines.items()}

    def inputs(self, planned: PlannedCell) -> Inputs:
        """What a receipt made now must name. The cell's host must have an inventory."""
        host, job = planned.cell.host, planned.job
        build, engines = self._inventories[host].subject, self._inventories[host].engines
        return Inputs(
            binary=build.binary,
            request=job.request_digest,
            setup=self._setups[host],
            comparators={name: self._comparators[name] for name in job.criteria.comparators},
            source=self._source,
            surface=build.surface,
            model=job.model,
            weights=self._weights_digest(planned),
            side_files=planned.side_files.digest,
            builds={name: engines[name] for name in job.criteria.comparators if name in engines} or None,
        )

    def changes(self, planned: PlannedCell, receipt: Receipt) -> tuple[str, ...]:
        """What is no longer as it was when the receipt was made."""
        host, job, seen = planned.cell.host, planned.job, receipt.inputs
        if host not in self._inventories or receipt.host != host:
            return ("host",)
        build, changed = self._inventories[host].subject, []
        if self._source is not None and seen.source != self._source:
            changed.append("source")
        if seen.binary != build.binary:
            changed.append("binary")
        if seen.setup != self._setups[host]:
            changed.append("loaded code, subject settings or hardware")
        if seen.surface != build.surface:
            changed.append("surface")
        if seen.model != job.model:
            changed.append("model")
        else:
            if not _has_the_side_files(planned, receipt):
                changed.append("model's side files")
            if seen.request != job.request_digest and seen.request not in planned.whole_check:
                changed.append("request")
        if (weights := self._weights_digest(planned)) is not None and seen.weights != weights:
            changed.append("source weights")
        if not has_our_protocol(receipt):
            changed.append("protocol")
        if host in self._replaced and "binary" not in changed:
            changed.append(self._replaced[host])
        return tuple(changed + self._comparator_changes(job.criteria, receipt))

    def _comparator_changes(self, criteria: Criteria, receipt: Receipt) -> list[str]:
        changed, inputs = [], receipt.inputs
        for name in criteria.comparators:
            pin, observation = self._pins[name], receipt.observations.get(name)
            if name == LAST_TAG and (observation is None or observation.pin != pin):
                return ["last release"]
            if observation is None:
                return ["list of engines"]
            if observation.pin != pin or not (observation.refused or pin in (observation.version or "")):
                changed.append(f"pin of {name}")
            if inputs.comparators.get(name) != self._comparators[name]:
                changed.append(f"settings of {name}")
            then = inputs.builds and inputs.builds.get(name)
            if then and self._inventories[receipt.host].engines.get(name, then) != then:
                changed.append(f"build of {name}")
        return changed

    def _weights_digest(self, planned: PlannedCell) -> str | None:
        if not (loaders := self._hf_engines) and not self._of_checkpoints:
            return None
        model, criteria, owed = planned.job.model, planned.job.criteria, planned.cell.model
        if self._of_checkpoints and owed and not (owed.echo or owed.encoder or is_a_checkpoint(owed.file)):
            loaders = loaders | self._of_checkpoints
        if model is None or not loaders or loaders.isdisjoint((criteria.subject, *criteria.comparators)):
            return None
        if model not in self._weights:
            self._weights[model] = digest_data(self._project.pinned_weights(model))
        return self._weights[model]
