"""`crux_contracts.plugin`. import-linter shows that it is enough for the built-in checks."""

import ast
import subprocess
import sys
from pathlib import Path

from crux_contracts import plugin


def test_it_imports_no_slow_library():
    script = "import sys, crux_contracts.plugin; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numpy", "gguf", "httpx", "jinja2", "jsonschema", "rdflib"} & set(loaded)


def test_it_has_all_that_an_api_imports():
    """ollama's shares no code with another API, so a third party could have written it."""
    source = Path(plugin.__file__).with_name("apis") / "ollama.py"
    imports = [one for one in ast.walk(ast.parse(source.read_text())) if isinstance(one, ast.ImportFrom)]
    names = {name.name for one in imports if one.module.startswith("crux_contracts") for name in one.names}
    assert "Api" in names
    assert names <= set(plugin.__all__)
