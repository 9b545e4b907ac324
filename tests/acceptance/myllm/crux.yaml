schema: crux-project/v1
subject:
  name: myllm
  adapter: command
  command: ["{python}", myllm.py]
  binary: [myllm.py]
  surface: [surface]
  flags: {system: --system, max_tokens: --max-tokens, seed: --seed, temperature: --temperature, stop: --stop}
  jobs: {quantize: {command: [quantize, "{model}", "{output}"], types: [Q4_0]},
    bench: {command: [bench, "{model}"], read: {tokens_per_second: {pattern: '(\S+) tokens/s'}}}}
engines:
  previous: {adapter: command, command: ["{python}", previous/myllm.py], pin: myllm 1.0.0}
  llama.cpp: {pin: version, threads: 1}
hosts: {local: {backend: cpu}}
models: {small: {file: smollm2-135m-instruct-q8_0.gguf}}
derive: {reasons: [{keys: ["*"], reason: judged by known answers and by the previous release}]}
