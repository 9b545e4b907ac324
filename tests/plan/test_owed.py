"""What a profile that lists its verbs owes."""

import pytest

from tests.support.project import CELL, MODEL, PROBE, argument, flag, leaf, model_file


def cells(judged, *options):
    return {cell["id"]: cell["verdict"] for cell in judged("plan", *options).json["cells"]}


def requests(project):
    return {one.cell.id: one.job.request for one in project.results().plan.cells}


def test_each_kind_of_verb_has_its_cells(project, judged):
    project.commands.append(leaf("serve run", MODEL, generates=True))
    project.profile |= {"verbs": ["run", "serve", "inspect", "list"], "checks": ["tok", "tmpl", "greedy"]}
    project.rungs(**{"1k": 1024})
    project.build()
    stem = "lab/small.gguf/think-off"
    assert list(cells(judged)) == [
        CELL,
        f"run/{stem}/needle@1k",
        f"serve run/{stem}/planet/v1-chat-completions",
        f"serve run/{stem}/needle@1k/v1-chat-completions",
        f"serve run/{stem}/planet/v1-chat-completions+stream",
        f"serve run/{stem}/needle@1k/v1-chat-completions+stream",
        "inspect/lab/small.gguf/-/-/-/defaults",
        PROBE,
        "tok/lab/small.gguf/spaces",
        f"tmpl/{stem}/planet",
        f"greedy/{stem}/planet",
    ]
    assert judged("gate").code == 0


def test_a_probe_asks_for_help_unless_a_safe_invocation_is_declared(project):
    project.commands.append(leaf("rm", MODEL))
    project.profile["probes"] = "surface"
    project.config["subject"]["probes"] = {"list": ["--json"]}
    asked = requests(project.build())
    assert asked["rm/lab/-/-/-/-/defaults"].arguments == ["rm", "--help"]
    assert asked[PROBE].arguments == ["list", "--json"]


def test_a_verb_gets_its_required_arguments_and_those_declared(project):
    output = argument("output", "other", short="o", required=True, value_type="path")
    scheme = argument("scheme", "mode", required=True, value_type="enum", values=["q4", "q8"])
    project.commands.append(leaf("quantize", output, MODEL, scheme, flag("fast")))
    project.profile["verbs"] = ["quantize"]
    cell = "quantize/lab/small.gguf/-/-/-/defaults"
    filled = ["quantize", "{model}", "--output={scratch}/output", "--scheme=q4"]
    assert requests(project.build())[cell].arguments == filled
    project.config["subject"]["arguments"] = {"quantize": ["-o", "{scratch}/q.gguf"]}
    declared = ["quantize", "{model}", "--scheme=q4", "-o", "{scratch}/q.gguf"]
    assert requests(project.write())[cell].arguments == declared


def test_a_subject_without_a_surface_lists_its_verbs(project, judged):
    del project.config["subject"]["surface"]
    project.config["subject"]["version"] = "1.0.0"
    project.write().take_inventory("lab")
    assert list(cells(judged)) == [CELL, "inspect/lab/-/-/-/-/defaults", PROBE]


def test_thinking_follows_the_model(project):
    project.models.append(model_file("wise.gguf", thinking_modes=["off", "on"]))
    asked = {
        cell: request.thinking for cell, request in requests(project.build()).items() if "planet" in cell
    }
    assert asked == {
        CELL: None,
        "run/lab/wise.gguf/think-on/planet": "on",
        "run/lab/wise.gguf/think-off/planet": "off",
    }


def test_a_model_owes_only_the_rungs_that_it_has_room_for(project):
    project.models.append(model_file("long.gguf", context_length=32768))
    project.rungs(**{"4k": 4096, "8k": 8192})
    project.profile["contexts"].append("declared")
    asked = {cell: request for cell, request in requests(project.build()).items() if "needle" in cell}
    assert {cell.split("/")[2] for cell in asked if cell.endswith("@8k")} == {"long.gguf"}
    assert asked["run/lab/small.gguf/think-off/needle@declared"].context <= 8192


def test_a_rung_too_large_for_one_host_owes_a_refusal_and_must_fit_another(project, judged):
    project.models[0]["kv_bytes_per_token"] = 1000
    project.hardware["gpu_memory_bytes"] = 2_000_000
    project.config["hosts"] = {"lab": {"backend": "cuda", "workspace_bytes": 0}}
    project.rungs(**{"1k": 1024, "4k": 4096})
    owes = {one.cell.id: one.job.criteria.owes for one in project.build().results().plan.cells}
    assert [owes[f"run/lab/small.gguf/think-off/needle@{rung}"] for rung in ("1k", "4k")] == [
        "answer",
        "memory-refusal",
    ]
    assert judged("gate").rules == {"rung-uncovered"}


@pytest.mark.parametrize(
    ("axis", "value"),
    [
        ("hosts", ["lab", "lamb"]),
        ("models", ["all", "any"]),
        ("engines", ["llama.cpp", "olama"]),
        ("prompts", ["planet", "plant"]),
        ("verbs", ["run", "lst"]),
        ("probes", ["lst"]),
        ("contexts", ["4k"]),
    ],
)
def test_a_name_that_lands_on_nothing_is_refused_where_it_is_written(project, judged, axis, value):
    project.build().profile[axis] = value
    project.write()
    [error] = judged("gate").errors
    assert error["rule"] == "name-unknown"
    assert value[-1] in (project.root / error["file"]).read_text().splitlines()[error["line"] - 1]


def test_an_empty_selector_names_its_axis_and_the_values_that_exist(project, judged):
    project.config["models"]["typo"] = {"file": "*.gguf", "quant": "Q4K"}
    project.build()
    [error] = judged("gate").errors
    assert error["rule"] == "selector-empty"
    assert "quant `Q4K` (there is: Q8_0)" in error["message"]


@pytest.mark.parametrize(
    "empty",
    [
        lambda project: project.profile.update(thinking=["on", "off"]),
        lambda project: project.rungs(huge=1_000_000),
        lambda project: project.prompt.update(verbs=["chat"]),
        lambda project: project.config.update(models={}),
        lambda project: (project.prompts.pop("texts"), project.profile.update(checks=["tok"])),
    ],
)
def test_an_axis_that_owes_nothing_is_refused(project, judged, empty):
    empty(project)
    project.build()
    assert judged("gate").rules == {"selector-empty"}


def test_a_file_that_no_selector_takes_is_listed(project, judged):
    project.models.append(model_file("draft.safetensors"))
    project.build()
    assert judged("gate").json["unselected_models"] == {"lab": ["draft.safetensors"]}


def test_two_files_of_one_name_are_refused(project, judged):
    project.models.append({**model_file("other"), "file": "small.gguf"})
    project.write().derive().take_inventory("lab")
    assert "cell-id-shared" in judged("plan").rules


def test_corroboration_needs_a_comparator(project, judged):
    project.config["engines"] = {}
    project.build()
    assert "comparator-missing" in judged("gate").rules
    project.profile["corroboration"] = "oracle"
    project.write()
    assert judged("gate").code == 0


def test_a_release_that_owes_nothing_never_passes(project, judged):
    project.profile["verbs"] = ["run"]
    project.put("tool.py", "")
    project.write().derive()
    assert judged("gate").rules == {"nothing-owed", "inventory-missing"}


def test_a_source_pattern_must_take_a_file(project, judged):
    project.config["subject"]["source"] = {"include": ["tool.py", "scr/**"]}
    project.build()
    assert judged("gate").rules == {"source-pattern-idle"}


def test_a_release_needs_a_version_and_a_contract(project, judged):
    del project.config["subject"]["surface"]
    project.write()
    assert "version-unknown" in judged("validate").rules
    (project.root / "contracts/release-readiness.yaml").unlink()
    assert judged("validate").rules == {"file-missing"}


def test_the_verdict_counts_what_wider_profiles_would_owe(project, judged):
    project.contract["profiles"]["full"] = {**project.profile, "probes": "surface"}
    project.build()
    assert judged("gate").json["unmeasured_in_wider_profiles"] == {"full": 2}
    result = judged("gate", "--profile", "full")
    assert {one["hint"] for one in result.errors} == {"crux-contracts measure --host lab --profile full"}
    assert judged("gate", "--profile", "ful").code == 2


def test_time_is_projected_from_measured_medians_or_not_at_all(project, judged):
    project.write().derive().take_inventory("lab")
    assert judged("plan").json["projection"][0]["seconds"] is None
    project.build().binary = "build 2"
    project.take_inventory("lab")
    assert judged("plan").json["projection"] == [
        {"host": "lab", "cells": 3, "cells_without_precedent": 0, "seconds": 6.0}
    ]


def test_a_run_verb_with_no_model_is_not_quietly_probed(project, judged):
    project.commands[2]["args"].remove(MODEL)
    project.build()
    assert judged("gate").rules == {"verb-takes-no-model"}


@pytest.mark.parametrize(
    ("axis", "name"), [("prompts", "planet"), ("engines", "llama.cpp"), ("models", "all"), ("contexts", "4k")]
)
def test_a_name_that_no_cell_uses_is_refused(project, judged, axis, name):
    project.profile |= {"verbs": ["list"], axis: [name]}
    project.build()
    [error] = judged("gate").errors
    assert (error["rule"], f"`{name}`" in error["message"]) == ("selector-empty", True)


def test_a_request_that_models_share_is_the_one_that_each_would_get_alone(project):
    traits = [
        {},
        {"thinking_modes": ["on"]},
        {"thinking_modes": ["off", "on"]},
        {"bytes": 7},
        {"arch": "other"},
    ]
    files = [model_file(f"m{index}.gguf", **facts) for index, facts in enumerate(traits * 2)]

    def jobs(models):
        project.models = models
        project.take_inventory("lab")
        planned = project.results().plan.cells
        return {one.cell.id: (one.job.request, one.job.criteria, one.job.request_digest) for one in planned}

    project.write().derive()
    together = jobs(files)
    assert together == {cell: job for file in files for cell, job in jobs([file]).items()}
    assert all(request.digest() == digest for request, _, digest in together.values())
