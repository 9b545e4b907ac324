# yaml-language-server: $schema=.crux/schemas/project.json
schema: crux-project/v1

# The program being released.
subject:
  name: toy
  adapter: command
  command: ["{python}", toy.py]
  binary: ["*.py"]  # the files that a build of it consists of
  surface: [surface]  # `toy.py surface` prints its subcommands (verbs) and its version
  # Each verb is run with --help, unless you give it safe arguments here. It must exit 0.
  probes:
    check: []
    complete: [proof comes]
    vocab: [--count]
{% include "source.yaml" %}

# A host is one machine with one backend.
hosts:
  local: {backend: cpu}
