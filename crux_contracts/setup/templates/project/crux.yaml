# yaml-language-server: $schema=.crux/schemas/project.json
schema: crux-project/v1

# The program being released.
subject:
  name: {{ subject }}
{% set adapter = settings.adapter %}
{% if adapter %}
  adapter: {{ adapter }}
{% endif %}
{% if settings.url %}
  url: {{ settings.url | yaml }}  # CRUX_SERVER_URL overrides it, and a key comes from CRUX_SERVER_KEY
{% elif settings.command %}
  # It is started with few of your variables. CRUX_PASS_ENV names more.
  command: {{ settings.command | yaml }}
{% endif %}
{% for key in ("headers", "ca_file", "extra", "context", "gentle") if key in settings %}
  {{ key }}: {{ settings[key] | yaml }}
{% endfor %}
{% if adapter == "command" %}
  # How it is given a model and one prompt. All that it prints on stdout is the reply.
  arguments:
    run: ["{model}", "{prompt}"]
    # With these, the profile can have the verbs `chat` and `serve` too:
    # chat: ["{model}"]
    # serve: ["{model}", --port, "{port}"]
  # flags: {system: --system, max_tokens: -n, seed: --seed, temperature: --temp}
{% endif %}
  version: {{ version | yaml }}  # the version being released; each version is measured anew
{% if settings.bump %}
  bump: {{ settings.bump }}  # once that version is tagged, `measure` moves on to the next
{% endif %}
{% if settings.build %}
  build: {{ settings.build | yaml }}  # `measure` runs it first, in this folder
{% endif %}
{% if adapter == "script" %}
  # So that a rebuild makes the receipts stale, name the program that the script starts:
  # binary: [build/{{ subject }}]
{% endif %}
{% if settings.binary %}
  binary: {{ settings.binary | yaml }}  # what the command starts
{% endif %}
{% if source %}
{% if not (settings.build or settings.url) %}
  # Unless the program is itself source or states its commit, `tag` needs the command that builds it:
  # build: [make]
{% endif %}
{% include "source.yaml" %}
{% else %}
  source: elsewhere  # it is built outside this folder, so it is known by its {{ "version line" if adapter == "openai" and not settings.command else "binary" }}
{% endif %}

{% if engines %}
# The engines that it is compared with. A pin is text that the engine's version line must contain.
engines:
{% for name, engine in engines.items() %}
  {{ name }}: {{ engine | yaml }}
{% endfor %}
{% else %}
# The engines that it is compared with, such as `ollama: {pin: "0.24.0"}`. None was found.
engines: {}
{% endif %}

# A host is one machine with one backend: cpu, cuda, rocm, metal, vulkan or wgpu.
hosts:
  local: {backend: {{ backend }}}

{% if (models.values() | first).template %}
# Each chat template is tested with an echo model, which `measure` writes.
{% elif not (models.values() | first).served %}
# Model files by name or pattern. Their folder comes from --models or CRUX_MODELS, never from here.
{% else %}
# The models to ask for, as the server lists them.
{% endif %}
models:
{% for name, model in models.items() %}
  {{ name | yaml }}: {{ model | yaml }}
{% endfor %}
{% if tiny_models %}

tiny_models: {{ tiny_models | yaml }}  # name a `converter` here, and `models make` makes them again
{% endif %}
