"""The digests that say what a verdict is about, for a tag's message and for an attestation."""

from contextlib import suppress

from crux_contracts.digest import digest_bytes, digest_data
from crux_contracts.errors import UnreadableFile
from crux_contracts.project import paths
from crux_contracts.project.project import Project
from crux_contracts.project.source import is_litter
from crux_contracts.project.tree import Tree


def digests(project: Project, hosts: set[str]) -> dict[str, object]:
    """`evidence` covers `crux.yaml`, `contracts/` and `evidence/`, and receipts from outside."""
    tree = project.files.tree
    config = project.files.find(paths.CONFIG) or paths.CONFIG
    contracts = _of_files(tree, [config, *tree.files(paths.CONTRACTS)])
    everything = [contracts, _of_files(tree, tree.files(paths.EVIDENCE))]
    if project.evidence.is_outside:
        outside = project.evidence.files.tree
        everything.append(_of_files(outside, outside.files()))
    subjects = {}
    for host in sorted(hosts):
        if inventory := project.evidence.inventory(host):
            subjects[f"binary/{host}"] = inventory.value.subject.binary
    return {"evidence": digest_data(everything), "contracts": contracts, "subjects": subjects}


def _of_files(tree: Tree, names: list[str]) -> dict[str, str]:
    found = {}
    for name in names:
        if "blobs" in name.split("/")[-2:-1]:
            # A blob is named by its digest, which the gate checks where it counts.
            found[name] = name.rpartition("/")[2]
        elif not is_litter(name):
            with suppress(UnreadableFile):
                found[name] = digest_bytes(tree.read(name))
    return found
