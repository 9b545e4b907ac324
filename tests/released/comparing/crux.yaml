schema: crux-project/v1
subject: {name: llama.cpp, version: "1.0.0-dev", source: elsewhere, threads: 1}
engines:
  previous: {adapter: llama.cpp, command: [previous/llama-cli], pin: 3c585b3, threads: 1}
hosts:
  box: {backend: cpu}
models:
  small: {file: smollm2-135m-instruct-q8_0.gguf}
