schema: crux-project/v1
subject: {name: llama.cpp, version: "9222", source: elsewhere, threads: 1}
engines:
  ollama: {pin: 0.24.0, threads: 1}
hosts:
  box: {backend: cpu}
models:
  small: {file: smollm2-135m-instruct-q8_0.gguf}
