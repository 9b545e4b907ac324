"""A green project with one file of each format that people type, spelt as people spell it.

Its observations are test doubles: no engine is run.
"""

from crux_contracts.project import paths
from tests.support.project import ProjectDouble, sha

MODEL_DIGEST = sha("small.gguf")

FILES = {
    paths.CONFIG: """\
# The café's engine.
schema: crux-project/v1
subject:
  name: tool
  adapter: apr
  command: [a-tool-that-is-not-installed]
  surface: [surface]
engines:
  llama.cpp: {pin: b1, threads: 2}
hosts:
  lab:
    backend: cpu
models:
  small:
    sha256: MODEL_DIGEST
    quant: Q8_0
derive:
  reasons:
    - keys: ["*"]
      reason: no engine has such a verb
""",
    paths.READINESS: """\
schema: crux-release-readiness/v1
default: smoke
profiles:
  smoke:
    verbs: [run, inspect, list]
    thinking: [off]
    contexts: [4096]
    checks: [tok]
    timeout_s: 120
tags:
  - pattern: v*
    profile: smoke
""",
    paths.PROMPTS: """\
schema: crux-prompts/v1
prompts:
  - id: planet
    verbs: [run]
    control: true
    messages:
      - role: user
        content: |
          Answer as a naïve child would.
          What is the largest planet?
    oracle: {type: contains, any: [Jupiter]}
    negative: It is Saturn.
  - id: zero
    verbs: [run]
    messages: [{role: user, content: What is 7 minus 7?}]
    oracle: {type: contains, any: [0]}
    max_tokens: 64
texts:
  4096: naïve café
""",
    paths.CORRESPONDENCE: """\
schema: crux-verb-correspondence/v1
engines: [llama.cpp]
verbs:
  - key: inspect
    comparators:
      llama.cpp: &unasked {none: why? no}
  - key: list
    comparators:
      llama.cpp: {<<: *unasked}
  - key: run
    judged_by: golden
    comparators:
      llama.cpp: {binary: llama-cli}
""",
    paths.HF_SOURCES: """\
schema: crux-hf-sources/v1
sources:
  MODEL_DIGEST:
    hf:
      repo: example/small
      revision: 0456789012345678901234567890123456789012
      dtype: float32
""",
    paths.THRESHOLDS: """\
schema: apr-parity-thresholds/v1
min_positions: 64
host_tolerance: 1e-5
default:
  min_cosine: 0.98
  basis: a test
  measured: 2026-09-08
  commit: 12345e67
""",
    paths.CONTEXT_RUNGS: """\
{
  "schema": "apr-release-context-rungs/v1",
  "rungs": [
    {"id": "4096", "tokens": 4096, "derived_from": ["tool.py"]}
  ]
}
""",
}
FILES = {name: text.replace("MODEL_DIGEST", MODEL_DIGEST) for name, text in FILES.items()}


def typed_project(root):
    project = ProjectDouble(root)
    for name, text in {**FILES, "tool.py": "print('tool')\n"}.items():
        project.put(name, text)
    return project.derive().measure()
