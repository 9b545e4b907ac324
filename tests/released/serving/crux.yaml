# yaml-language-server: $schema=.crux/schemas/project.json
schema: crux-project/v1

# The program being released.
subject:
  name: server
  adapter: openai
  url: "http://127.0.0.1:53523"  # CRUX_SERVER_URL overrides it, and a key comes from CRUX_SERVER_KEY
  version: "0.1.0"  # the version being released; each version is measured anew
  source: elsewhere  # it is built outside this folder, so it is known by its version line

# The engines that it is compared with, such as `ollama: {pin: "0.24.0"}`. None was found.
engines: {}

# A host is one machine with one backend: cpu, cuda, rocm, metal, vulkan or wgpu.
hosts:
  local: {backend: cpu}

# The models to ask for, as the server lists them.
models:
  "small": {served: "small"}
