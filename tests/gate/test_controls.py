from tests.support.project import CELL


def test_a_model_with_no_positive_control_declines(project, judged):
    project.prompt["control"] = False
    project.build()
    result = judged("gate")
    assert (result.code, result.json["verdict"]) == (2, "declined")
    assert "small.gguf on lab has no positive control" in result.stdout


def test_a_control_that_all_get_wrong_declines(project, judged):
    project.build({(CELL, engine): {"text": "It is Mars."} for engine in ("tool", "llama.cpp")})
    result = judged("gate")
    assert result.code == 2
    assert f"every engine got the control {CELL} wrong" in result.stdout


def test_a_negative_control_that_passes_declines(project, judged):
    project.prompt["negative"] = "It is not Jupiter."
    project.build()
    result = judged("gate")
    assert result.code == 2
    assert f"the negative control of {CELL} passes" in result.stdout


def test_a_control_must_have_a_negative(project, judged):
    del project.build().prompt["negative"]
    project.write()
    assert any("needs `negative`" in one["message"] for one in judged("validate").errors)
