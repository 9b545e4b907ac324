# yaml-language-server: $schema=.crux/schemas/project.json
schema: crux-project/v1

# The program being released.
subject:
  name: {{ subject }}
{% if adapter %}
  adapter: {{ adapter }}
{% endif %}
{% if adapter == "command" %}
  # How it is given a model and one prompt. All that it prints on stdout is the reply.
  arguments:
    run: ["{model}", "{prompt}"]
{% endif %}
  version: {{ version | tojson }}  # the version being released; each version is measured anew
{% if adapter == "script" %}
  # A change to any file here that git does not ignore makes the receipts stale. So that a rebuild
  # does too, name the program that the script starts:
  # binary: [build/{{ subject }}]
{% else %}
  source: elsewhere  # it is built outside this folder, so it is known by its {{ "version line" if adapter == "openai" else "binary" }}
{% endif %}

{% if pins %}
# The engines that it is compared with. A pin is text that the engine's version line must contain.
engines:
{% for name, pin in pins.items() %}
  {{ name }}: {pin: {{ pin | tojson }}}
{% endfor %}
{% else %}
# The engines that it is compared with, such as `ollama: {pin: "0.24.0"}`. None was found.
engines: {}
{% endif %}

# A host is one machine with one backend: cpu, cuda, rocm, metal, vulkan or wgpu.
hosts:
  local: {backend: cpu}

# Model files by name or pattern. Their folder comes from --models or CRUX_MODELS, never from here.
models:
{% for name, file in models.items() %}
  {{ name | tojson }}: {file: {{ file | tojson }}}
{% endfor %}
