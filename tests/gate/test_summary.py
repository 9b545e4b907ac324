from tests.support.project import MODEL, leaf

STREAM = "serve/lab/small.gguf/think-off/{}/v1-chat-completions+stream"


def test_speed_is_reported_for_each_rung_and_never_gates(project, judged, cli):
    project.commands.append(leaf("serve", MODEL, generates=True))
    project.profile["verbs"] = ["serve"]
    project.rungs(short=512)
    project.build(
        {
            (STREAM.format("planet"), "tool"): {"first_token_s": 0.25, "decode_rate": 0.001},
            (STREAM.format("needle@short"), "tool"): {"first_token_s": 900.0},
        }
    )
    gate = judged("gate")
    assert gate.code == 0
    assert [(one["rung"], one["first_token_s"], one["decode_rate"]) for one in gate.json["pace"]] == [
        (None, 0.25, 0.001),
        ("short", 900.0, None),
    ]
    assert "no decode rate" in " ".join(cli("-C", project.root, "gate").stdout.split())
