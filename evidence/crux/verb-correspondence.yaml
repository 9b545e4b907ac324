# Which command of each engine does the job of each verb of apr.
# `crux-contracts derive` keeps the entries in step with the surface, and leaves mappings and reasons as written.
schema: crux-verb-correspondence/v1
surface:
  source: apr 0.72.3
  sha256: 7a0d979e4c3f307e8a3b2ecf19adbe000cd8f9f097866ef6e867b284d3d15141
  leaves: 274
engines:
- llama.cpp
- ollama
- hf
verbs:
- key: attn-parity-lint
  comparators:
    llama.cpp:
      none: grades figures or responses that were recorded elsewhere
    ollama:
      none: grades figures or responses that were recorded elsewhere
    hf:
      none: grades figures or responses that were recorded elsewhere
- key: attn-viz-lint
  comparators:
    llama.cpp:
      none: grades figures or responses that were recorded elsewhere
    ollama:
      none: grades figures or responses that were recorded elsewhere
    hf:
      none: grades figures or responses that were recorded elsewhere
- key: audio-inspect-lint
  comparators:
    llama.cpp:
      none: grades figures or responses that were recorded elsewhere
    ollama:
      none: grades figures or responses that were recorded elsewhere
    hf:
      none: grades figures or responses that were recorded elsewhere
- key: awq-lint
  comparators:
    llama.cpp:
      none: grades figures or responses that were recorded elsewhere
    ollama:
      none: grades figures or responses that were recorded elsewhere
    hf:
      none: grades figures or responses that were recorded elsewhere
- key: beat-run
  comparators:
    llama.cpp:
      none: grades figures or responses that were recorded elsewhere
    ollama:
      none: grades figures or responses that were recorded elsewhere
    hf:
      none: grades figures or responses that were recorded elsewhere
- key: bench
  judged_by: task
  comparators:
    llama.cpp: {binary: llama-bench, args: {--max-tokens: -n, --iterations: -r}}
    ollama: {none: prints rates only as part of a run}
    hf: {none: has no command that times generation}
- key: canary check
  comparators:
    llama.cpp:
      none: examines a model or apr itself by apr's own methods
    ollama:
      none: examines a model or apr itself by apr's own methods
    hf:
      none: examines a model or apr itself by apr's own methods
- key: canary create
  comparators:
    llama.cpp:
      none: examines a model or apr itself by apr's own methods
    ollama:
      none: examines a model or apr itself by apr's own methods
    hf:
      none: examines a model or apr itself by apr's own methods
- key: capability
  comparators:
    llama.cpp:
      none: examines a model or apr itself by apr's own methods
    ollama:
      none: examines a model or apr itself by apr's own methods
    hf:
      none: examines a model or apr itself by apr's own methods
- key: cbtop
  comparators:
    llama.cpp:
      none: an interactive screen, with no output to set beside another engine's
    ollama:
      none: an interactive screen, with no output to set beside another engine's
    hf:
      none: an interactive screen, with no output to set beside another engine's
- key: cgp baseline
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: cgp bench
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: cgp compete
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: cgp contract generate
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: cgp contract verify
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: cgp diff
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: cgp doctor
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: cgp explain
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: cgp profile binary
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: cgp profile compare
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: cgp profile cublas
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: cgp profile kernel
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: cgp profile library
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: cgp profile metal
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: cgp profile parallel
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: cgp profile python
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: cgp profile quant
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: cgp profile scalar
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: cgp profile scaling
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: cgp profile simd
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: cgp profile wasm
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: cgp profile wgpu
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: cgp roofline
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: cgp trace
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: cgp tui
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: chat
  judged_by: golden
  comparators:
    llama.cpp: {binary: llama-cli, args: {--system: -sys, --max-tokens: -n, --temperature: --temp}}
    ollama: {subcommand: run, args: {--thinking: --think}}
    hf: {api: GenerationMixin.generate, args: {--max-tokens: max_new_tokens}}
- key: check
  comparators:
    llama.cpp:
      none: examines a model or apr itself by apr's own methods
    ollama:
      none: examines a model or apr itself by apr's own methods
    hf:
      none: examines a model or apr itself by apr's own methods
- key: check-finite-lint
  comparators:
    llama.cpp:
      none: grades figures or responses that were recorded elsewhere
    ollama:
      none: grades figures or responses that were recorded elsewhere
    hf:
      none: grades figures or responses that were recorded elsewhere
- key: code
  judged_by: task
  comparators:
    llama.cpp: {binary: llama-server, args: {}}
    ollama: {subcommand: serve, args: {}}
    hf: {api: GenerationMixin.generate, args: {--max-tokens: max_new_tokens}}
- key: compare-hf
  comparators:
    llama.cpp:
      none: examines a model or apr itself by apr's own methods
    ollama:
      none: examines a model or apr itself by apr's own methods
    hf:
      none: examines a model or apr itself by apr's own methods
- key: compile
  comparators:
    llama.cpp:
      none: repackages weights in ways that the pinned programs do not offer
    ollama:
      none: repackages weights in ways that the pinned programs do not offer
    hf:
      none: repackages weights in ways that the pinned programs do not offer
- key: convert
  comparators:
    llama.cpp:
      none: repackages weights in ways that the pinned programs do not offer
    ollama:
      none: repackages weights in ways that the pinned programs do not offer
    hf:
      none: repackages weights in ways that the pinned programs do not offer
- key: data audit
  comparators:
    llama.cpp:
      none: belongs to training, and the comparators are pinned for inference alone
    ollama:
      none: belongs to training, and the comparators are pinned for inference alone
    hf:
      none: belongs to training, and the comparators are pinned for inference alone
- key: data balance
  comparators:
    llama.cpp:
      none: belongs to training, and the comparators are pinned for inference alone
    ollama:
      none: belongs to training, and the comparators are pinned for inference alone
    hf:
      none: belongs to training, and the comparators are pinned for inference alone
- key: data decontaminate
  comparators:
    llama.cpp:
      none: belongs to training, and the comparators are pinned for inference alone
    ollama:
      none: belongs to training, and the comparators are pinned for inference alone
    hf:
      none: belongs to training, and the comparators are pinned for inference alone
- key: data dedup
  comparators:
    llama.cpp:
      none: belongs to training, and the comparators are pinned for inference alone
    ollama:
      none: belongs to training, and the comparators are pinned for inference alone
    hf:
      none: belongs to training, and the comparators are pinned for inference alone
- key: data split
  comparators:
    llama.cpp:
      none: belongs to training, and the comparators are pinned for inference alone
    ollama:
      none: belongs to training, and the comparators are pinned for inference alone
    hf:
      none: belongs to training, and the comparators are pinned for inference alone
- key: data x convert
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: data x dedup
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: data x drift compare
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: data x drift detect
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: data x drift merge
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: data x drift report
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: data x drift sketch
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: data x fed manifest
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: data x fed plan
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: data x fed split
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: data x fed verify
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: data x filter-text
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: data x fim
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: data x head
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: data x import local
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: data x info
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: data x mix
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: data x quality check
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: data x quality profiles
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: data x quality report
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: data x quality score
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: data x registry delete
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: data x registry init
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: data x registry list
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: data x registry pull
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: data x registry push
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: data x registry search
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: data x registry show-info
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: data x repl
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: data x schema
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: data x view
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: dataset audio-inspect
  comparators:
    llama.cpp:
      none: belongs to training, and the comparators are pinned for inference alone
    ollama:
      none: belongs to training, and the comparators are pinned for inference alone
    hf:
      none: belongs to training, and the comparators are pinned for inference alone
- key: ddp-metrics-lint
  comparators:
    llama.cpp:
      none: grades figures or responses that were recorded elsewhere
    ollama:
      none: grades figures or responses that were recorded elsewhere
    hf:
      none: grades figures or responses that were recorded elsewhere
- key: debug embed-viz
  comparators:
    llama.cpp:
      none: examines a model or apr itself by apr's own methods
    ollama:
      none: examines a model or apr itself by apr's own methods
    hf:
      none: examines a model or apr itself by apr's own methods
- key: decrypt
  comparators:
    llama.cpp:
      none: repackages weights in ways that the pinned programs do not offer
    ollama:
      none: repackages weights in ways that the pinned programs do not offer
    hf:
      none: repackages weights in ways that the pinned programs do not offer
- key: devices
  judged_by: task
  comparators:
    llama.cpp: {binary: llama-cli, args: {<none>: --list-devices}}
    ollama: {none: names its devices only in the daemon's log}
    hf: {none: leaves devices to torch}
- key: diagnose
  comparators:
    llama.cpp:
      none: belongs to training, and the comparators are pinned for inference alone
    ollama:
      none: belongs to training, and the comparators are pinned for inference alone
    hf:
      none: belongs to training, and the comparators are pinned for inference alone
- key: diff
  comparators:
    llama.cpp:
      none: examines a model or apr itself by apr's own methods
    ollama:
      none: examines a model or apr itself by apr's own methods
    hf:
      none: examines a model or apr itself by apr's own methods
- key: distill
  comparators:
    llama.cpp:
      none: belongs to training, and the comparators are pinned for inference alone
    ollama:
      none: belongs to training, and the comparators are pinned for inference alone
    hf:
      none: belongs to training, and the comparators are pinned for inference alone
- key: dry-sampling-lint
  comparators:
    llama.cpp:
      none: grades figures or responses that were recorded elsewhere
    ollama:
      none: grades figures or responses that were recorded elsewhere
    hf:
      none: grades figures or responses that were recorded elsewhere
- key: embed
  comparators:
    llama.cpp:
      none: needs an encoder model, and this project measures only models that generate
    ollama:
      none: needs an encoder model, and this project measures only models that generate
    hf:
      none: needs an encoder model, and this project measures only models that generate
- key: embed-viz-lint
  comparators:
    llama.cpp:
      none: grades figures or responses that were recorded elsewhere
    ollama:
      none: grades figures or responses that were recorded elsewhere
    hf:
      none: grades figures or responses that were recorded elsewhere
- key: embeddings-lint
  comparators:
    llama.cpp:
      none: grades figures or responses that were recorded elsewhere
    ollama:
      none: grades figures or responses that were recorded elsewhere
    hf:
      none: grades figures or responses that were recorded elsewhere
- key: encrypt
  comparators:
    llama.cpp:
      none: repackages weights in ways that the pinned programs do not offer
    ollama:
      none: repackages weights in ways that the pinned programs do not offer
    hf:
      none: repackages weights in ways that the pinned programs do not offer
- key: eval
  judged_by: task
  comparators:
    llama.cpp: {binary: llama-perplexity, args: {}}
    ollama: {none: cannot score a given text}
    hf: {api: PreTrainedModel.loss_function, args: {}}
- key: experiment view
  comparators:
    llama.cpp:
      none: belongs to training, and the comparators are pinned for inference alone
    ollama:
      none: belongs to training, and the comparators are pinned for inference alone
    hf:
      none: belongs to training, and the comparators are pinned for inference alone
- key: explain
  comparators:
    llama.cpp:
      none: examines a model or apr itself by apr's own methods
    ollama:
      none: examines a model or apr itself by apr's own methods
    hf:
      none: examines a model or apr itself by apr's own methods
- key: explain-token-lint
  comparators:
    llama.cpp:
      none: grades figures or responses that were recorded elsewhere
    ollama:
      none: grades figures or responses that were recorded elsewhere
    hf:
      none: grades figures or responses that were recorded elsewhere
- key: export
  comparators:
    llama.cpp:
      none: repackages weights in ways that the pinned programs do not offer
    ollama:
      none: repackages weights in ways that the pinned programs do not offer
    hf:
      none: repackages weights in ways that the pinned programs do not offer
- key: finetune
  comparators:
    llama.cpp:
      none: belongs to training, and the comparators are pinned for inference alone
    ollama:
      none: belongs to training, and the comparators are pinned for inference alone
    hf:
      none: belongs to training, and the comparators are pinned for inference alone
- key: flow
  comparators:
    llama.cpp:
      none: examines a model or apr itself by apr's own methods
    ollama:
      none: examines a model or apr itself by apr's own methods
    hf:
      none: examines a model or apr itself by apr's own methods
- key: fp8-lint
  comparators:
    llama.cpp:
      none: grades figures or responses that were recorded elsewhere
    ollama:
      none: grades figures or responses that were recorded elsewhere
    hf:
      none: grades figures or responses that were recorded elsewhere
- key: gbnf-lint
  comparators:
    llama.cpp:
      none: grades figures or responses that were recorded elsewhere
    ollama:
      none: grades figures or responses that were recorded elsewhere
    hf:
      none: grades figures or responses that were recorded elsewhere
- key: gptq-lint
  comparators:
    llama.cpp:
      none: grades figures or responses that were recorded elsewhere
    ollama:
      none: grades figures or responses that were recorded elsewhere
    hf:
      none: grades figures or responses that were recorded elsewhere
- key: gpu
  comparators:
    llama.cpp:
      none: examines a model or apr itself by apr's own methods
    ollama:
      none: examines a model or apr itself by apr's own methods
    hf:
      none: examines a model or apr itself by apr's own methods
- key: gpu-memtrace-lint
  comparators:
    llama.cpp:
      none: grades figures or responses that were recorded elsewhere
    ollama:
      none: grades figures or responses that were recorded elsewhere
    hf:
      none: grades figures or responses that were recorded elsewhere
- key: grad-norm
  comparators:
    llama.cpp:
      none: grades figures or responses that were recorded elsewhere
    ollama:
      none: grades figures or responses that were recorded elsewhere
    hf:
      none: grades figures or responses that were recorded elsewhere
- key: hang-trace-lint
  comparators:
    llama.cpp:
      none: grades figures or responses that were recorded elsewhere
    ollama:
      none: grades figures or responses that were recorded elsewhere
    hf:
      none: grades figures or responses that were recorded elsewhere
- key: hex
  comparators:
    llama.cpp:
      none: examines a model or apr itself by apr's own methods
    ollama:
      none: examines a model or apr itself by apr's own methods
    hf:
      none: examines a model or apr itself by apr's own methods
- key: imatrix-lint
  comparators:
    llama.cpp:
      none: grades figures or responses that were recorded elsewhere
    ollama:
      none: grades figures or responses that were recorded elsewhere
    hf:
      none: grades figures or responses that were recorded elsewhere
- key: import
  judged_by: task
  comparators:
    llama.cpp: {none: the pinned package ships no converter}
    ollama: {subcommand: create, args: {}}
    hf: {none: reads the source weights as they are}
- key: inspect
  judged_by: task
  comparators:
    llama.cpp: {none: the pinned package has no command that prints only metadata}
    ollama: {subcommand: show, args: {}}
    hf: {api: AutoConfig.from_pretrained, args: {}}
- key: kernel parity
  comparators:
    llama.cpp:
      none: examines a model or apr itself by apr's own methods
    ollama:
      none: examines a model or apr itself by apr's own methods
    hf:
      none: examines a model or apr itself by apr's own methods
- key: kv-timeline-lint
  comparators:
    llama.cpp:
      none: grades figures or responses that were recorded elsewhere
    ollama:
      none: grades figures or responses that were recorded elsewhere
    hf:
      none: grades figures or responses that were recorded elsewhere
- key: lint
  comparators:
    llama.cpp:
      none: examines a model or apr itself by apr's own methods
    ollama:
      none: examines a model or apr itself by apr's own methods
    hf:
      none: examines a model or apr itself by apr's own methods
- key: list
  aliases:
  - ls
  judged_by: task
  comparators:
    llama.cpp: {binary: llama-cli, args: {<none>: --cache-list}}
    ollama: {subcommand: list, args: {}}
    hf: {api: huggingface_hub.scan_cache_dir, args: {}}
- key: manifest
  comparators:
    llama.cpp:
      none: repackages weights in ways that the pinned programs do not offer
    ollama:
      none: repackages weights in ways that the pinned programs do not offer
    hf:
      none: repackages weights in ways that the pinned programs do not offer
- key: mcp
  comparators:
    llama.cpp:
      none: examines a model or apr itself by apr's own methods
    ollama:
      none: examines a model or apr itself by apr's own methods
    hf:
      none: examines a model or apr itself by apr's own methods
- key: merge
  comparators:
    llama.cpp:
      none: repackages weights in ways that the pinned programs do not offer
    ollama:
      none: repackages weights in ways that the pinned programs do not offer
    hf:
      none: repackages weights in ways that the pinned programs do not offer
- key: modelfile parse
  judged_by: task
  comparators:
    llama.cpp: {none: does not read Modelfiles}
    ollama: {subcommand: create, args: {<none>: --file}}
    hf: {none: does not read Modelfiles}
- key: monitor
  comparators:
    llama.cpp:
      none: belongs to training, and the comparators are pinned for inference alone
    ollama:
      none: belongs to training, and the comparators are pinned for inference alone
    hf:
      none: belongs to training, and the comparators are pinned for inference alone
- key: nccl-diag-lint
  comparators:
    llama.cpp:
      none: grades figures or responses that were recorded elsewhere
    ollama:
      none: grades figures or responses that were recorded elsewhere
    hf:
      none: grades figures or responses that were recorded elsewhere
- key: nf4-lint
  comparators:
    llama.cpp:
      none: grades figures or responses that were recorded elsewhere
    ollama:
      none: grades figures or responses that were recorded elsewhere
    hf:
      none: grades figures or responses that were recorded elsewhere
- key: ollama-chat-lint
  comparators:
    llama.cpp:
      none: grades figures or responses that were recorded elsewhere
    ollama:
      none: grades figures or responses that were recorded elsewhere
    hf:
      none: grades figures or responses that were recorded elsewhere
- key: ollama-tools-lint
  comparators:
    llama.cpp:
      none: grades figures or responses that were recorded elsewhere
    ollama:
      none: grades figures or responses that were recorded elsewhere
    hf:
      none: grades figures or responses that were recorded elsewhere
- key: oom-lint
  comparators:
    llama.cpp:
      none: grades figures or responses that were recorded elsewhere
    ollama:
      none: grades figures or responses that were recorded elsewhere
    hf:
      none: grades figures or responses that were recorded elsewhere
- key: oracle
  comparators:
    llama.cpp:
      none: examines a model or apr itself by apr's own methods
    ollama:
      none: examines a model or apr itself by apr's own methods
    hf:
      none: examines a model or apr itself by apr's own methods
- key: otlp-lint
  comparators:
    llama.cpp:
      none: grades figures or responses that were recorded elsewhere
    ollama:
      none: grades figures or responses that were recorded elsewhere
    hf:
      none: grades figures or responses that were recorded elsewhere
- key: parity
  comparators:
    llama.cpp:
      none: examines a model or apr itself by apr's own methods
    ollama:
      none: examines a model or apr itself by apr's own methods
    hf:
      none: examines a model or apr itself by apr's own methods
- key: pipeline apply
  comparators:
    llama.cpp:
      none: belongs to training, and the comparators are pinned for inference alone
    ollama:
      none: belongs to training, and the comparators are pinned for inference alone
    hf:
      none: belongs to training, and the comparators are pinned for inference alone
- key: pipeline plan
  comparators:
    llama.cpp:
      none: belongs to training, and the comparators are pinned for inference alone
    ollama:
      none: belongs to training, and the comparators are pinned for inference alone
    hf:
      none: belongs to training, and the comparators are pinned for inference alone
- key: pipeline status
  comparators:
    llama.cpp:
      none: belongs to training, and the comparators are pinned for inference alone
    ollama:
      none: belongs to training, and the comparators are pinned for inference alone
    hf:
      none: belongs to training, and the comparators are pinned for inference alone
- key: pipeline validate
  comparators:
    llama.cpp:
      none: belongs to training, and the comparators are pinned for inference alone
    ollama:
      none: belongs to training, and the comparators are pinned for inference alone
    hf:
      none: belongs to training, and the comparators are pinned for inference alone
- key: ppl
  comparators:
    llama.cpp:
      none: grades figures or responses that were recorded elsewhere
    ollama:
      none: grades figures or responses that were recorded elsewhere
    hf:
      none: grades figures or responses that were recorded elsewhere
- key: pretrain
  comparators:
    llama.cpp:
      none: belongs to training, and the comparators are pinned for inference alone
    ollama:
      none: belongs to training, and the comparators are pinned for inference alone
    hf:
      none: belongs to training, and the comparators are pinned for inference alone
- key: profile
  comparators:
    llama.cpp:
      none: examines a model or apr itself by apr's own methods
    ollama:
      none: examines a model or apr itself by apr's own methods
    hf:
      none: examines a model or apr itself by apr's own methods
- key: prometheus-lint
  comparators:
    llama.cpp:
      none: grades figures or responses that were recorded elsewhere
    ollama:
      none: grades figures or responses that were recorded elsewhere
    hf:
      none: grades figures or responses that were recorded elsewhere
- key: prune
  comparators:
    llama.cpp:
      none: belongs to training, and the comparators are pinned for inference alone
    ollama:
      none: belongs to training, and the comparators are pinned for inference alone
    hf:
      none: belongs to training, and the comparators are pinned for inference alone
- key: ptx
  comparators:
    llama.cpp:
      none: examines a model or apr itself by apr's own methods
    ollama:
      none: examines a model or apr itself by apr's own methods
    hf:
      none: examines a model or apr itself by apr's own methods
- key: ptx-debug analyze
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: ptx-debug gen-fkr
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: ptx-debug version
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: ptx-map
  comparators:
    llama.cpp:
      none: examines a model or apr itself by apr's own methods
    ollama:
      none: examines a model or apr itself by apr's own methods
    hf:
      none: examines a model or apr itself by apr's own methods
- key: publish
  comparators:
    llama.cpp:
      none: repackages weights in ways that the pinned programs do not offer
    ollama:
      none: repackages weights in ways that the pinned programs do not offer
    hf:
      none: repackages weights in ways that the pinned programs do not offer
- key: pull
  judged_by: task
  comparators:
    llama.cpp: {none: downloads only on its way to running a model}
    ollama: {subcommand: pull, args: {}}
    hf: {api: huggingface_hub.snapshot_download, args: {--revision: revision}}
- key: pv audit
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: pv book
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: pv census
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: pv certify
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: pv challenge check
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: pv challenge gen
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: pv check-parity
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: pv codegen
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: pv coq
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: pv coverage
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: pv diff
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: pv discharge check
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: pv discharge gen-axioms
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: pv discharge label-ratchet
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: pv discharge run
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: pv equations
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: pv explain
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: pv extract
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: pv extract-pytorch
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: pv flux
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: pv fuzz
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: pv generate
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: pv graph
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: pv infer
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: pv invariants
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: pv kaizen
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: pv kani
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: pv lean
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: pv lean-status
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: pv lint
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: pv migrate
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: pv mirai
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: pv obligations
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: pv ontology export
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: pv ontology readme
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: pv ontology tbox
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: pv pipeline
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: pv probar
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: pv proof-status
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: pv query
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: pv roofline
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: pv scaffold
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: pv score
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: pv status
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: pv tla
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: pv unlock
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: pv validate
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: pv verify-bindings
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: pv verify-pipeline
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: pv verify-structure
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: qa
  comparators:
    llama.cpp:
      none: examines a model or apr itself by apr's own methods
    ollama:
      none: examines a model or apr itself by apr's own methods
    hf:
      none: examines a model or apr itself by apr's own methods
- key: qualify
  comparators:
    llama.cpp:
      none: examines a model or apr itself by apr's own methods
    ollama:
      none: examines a model or apr itself by apr's own methods
    hf:
      none: examines a model or apr itself by apr's own methods
- key: quant-preservation-lint
  comparators:
    llama.cpp:
      none: grades figures or responses that were recorded elsewhere
    ollama:
      none: grades figures or responses that were recorded elsewhere
    hf:
      none: grades figures or responses that were recorded elsewhere
- key: quantize
  judged_by: task
  comparators:
    llama.cpp: {binary: llama-quantize, args: {--scheme: <positional>}}
    ollama: {subcommand: create, args: {--scheme: --quantize}}
    hf: {none: writes no GGUF}
- key: rag demo
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: rag extract-frames
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: rag index
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: rag info
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: rag query
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: rag transcribe
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: react-trace-lint
  comparators:
    llama.cpp:
      none: grades figures or responses that were recorded elsewhere
    ollama:
      none: grades figures or responses that were recorded elsewhere
    hf:
      none: grades figures or responses that were recorded elsewhere
- key: registry aliases
  comparators:
    llama.cpp:
      none: examines a model or apr itself by apr's own methods
    ollama:
      none: examines a model or apr itself by apr's own methods
    hf:
      none: examines a model or apr itself by apr's own methods
- key: registry-quota-lint
  comparators:
    llama.cpp:
      none: grades figures or responses that were recorded elsewhere
    ollama:
      none: grades figures or responses that were recorded elsewhere
    hf:
      none: grades figures or responses that were recorded elsewhere
- key: rerank
  comparators:
    llama.cpp:
      none: needs an encoder model, and this project measures only models that generate
    ollama:
      none: needs an encoder model, and this project measures only models that generate
    hf:
      none: needs an encoder model, and this project measures only models that generate
- key: rm
  aliases:
  - remove
  judged_by: task
  comparators:
    llama.cpp: {none: has no command that empties its cache}
    ollama: {subcommand: rm, args: {}}
    hf: {api: huggingface_hub.HFCacheInfo.delete_revisions, args: {}}
- key: rm-gc-lint
  comparators:
    llama.cpp:
      none: grades figures or responses that were recorded elsewhere
    ollama:
      none: grades figures or responses that were recorded elsewhere
    hf:
      none: grades figures or responses that were recorded elsewhere
- key: rosetta chain
  comparators:
    llama.cpp:
      none: repackages weights in ways that the pinned programs do not offer
    ollama:
      none: repackages weights in ways that the pinned programs do not offer
    hf:
      none: repackages weights in ways that the pinned programs do not offer
- key: rosetta compare-inference
  comparators:
    llama.cpp:
      none: repackages weights in ways that the pinned programs do not offer
    ollama:
      none: repackages weights in ways that the pinned programs do not offer
    hf:
      none: repackages weights in ways that the pinned programs do not offer
- key: rosetta convert
  comparators:
    llama.cpp:
      none: repackages weights in ways that the pinned programs do not offer
    ollama:
      none: repackages weights in ways that the pinned programs do not offer
    hf:
      none: repackages weights in ways that the pinned programs do not offer
- key: rosetta diff-tensors
  comparators:
    llama.cpp:
      none: repackages weights in ways that the pinned programs do not offer
    ollama:
      none: repackages weights in ways that the pinned programs do not offer
    hf:
      none: repackages weights in ways that the pinned programs do not offer
- key: rosetta fingerprint
  comparators:
    llama.cpp:
      none: repackages weights in ways that the pinned programs do not offer
    ollama:
      none: repackages weights in ways that the pinned programs do not offer
    hf:
      none: repackages weights in ways that the pinned programs do not offer
- key: rosetta inspect
  comparators:
    llama.cpp:
      none: repackages weights in ways that the pinned programs do not offer
    ollama:
      none: repackages weights in ways that the pinned programs do not offer
    hf:
      none: repackages weights in ways that the pinned programs do not offer
- key: rosetta validate-stats
  comparators:
    llama.cpp:
      none: repackages weights in ways that the pinned programs do not offer
    ollama:
      none: repackages weights in ways that the pinned programs do not offer
    hf:
      none: repackages weights in ways that the pinned programs do not offer
- key: rosetta verify
  comparators:
    llama.cpp:
      none: repackages weights in ways that the pinned programs do not offer
    ollama:
      none: repackages weights in ways that the pinned programs do not offer
    hf:
      none: repackages weights in ways that the pinned programs do not offer
- key: run
  judged_by: golden
  comparators:
    llama.cpp:
      binary: llama-completion
      args: {--prompt: -p, --max-tokens: -n, --temperature: --temp, --top-k: --top-k, --seed: --seed}
    ollama: {subcommand: run, args: {--prompt: <positional>, --thinking: --think}}
    hf: {api: GenerationMixin.generate, args: {--max-tokens: max_new_tokens}}
- key: runs diff
  comparators:
    llama.cpp:
      none: belongs to training, and the comparators are pinned for inference alone
    ollama:
      none: belongs to training, and the comparators are pinned for inference alone
    hf:
      none: belongs to training, and the comparators are pinned for inference alone
- key: runs ls
  comparators:
    llama.cpp:
      none: belongs to training, and the comparators are pinned for inference alone
    ollama:
      none: belongs to training, and the comparators are pinned for inference alone
    hf:
      none: belongs to training, and the comparators are pinned for inference alone
- key: runs show
  comparators:
    llama.cpp:
      none: belongs to training, and the comparators are pinned for inference alone
    ollama:
      none: belongs to training, and the comparators are pinned for inference alone
    hf:
      none: belongs to training, and the comparators are pinned for inference alone
- key: serve plan
  comparators:
    llama.cpp:
      none: examines a model or apr itself by apr's own methods
    ollama:
      none: examines a model or apr itself by apr's own methods
    hf:
      none: examines a model or apr itself by apr's own methods
- key: serve run
  judged_by: golden
  comparators:
    llama.cpp: {binary: llama-server, args: {--host: --host, --port: --port, --context-length: -c}}
    ollama: {subcommand: serve, args: {}}
    hf: {api: transformers serve, args: {--host: --host, --port: --port}}
- key: shard
  comparators:
    llama.cpp:
      none: repackages weights in ways that the pinned programs do not offer
    ollama:
      none: repackages weights in ways that the pinned programs do not offer
    hf:
      none: repackages weights in ways that the pinned programs do not offer
- key: shared-cache-lint
  comparators:
    llama.cpp:
      none: grades figures or responses that were recorded elsewhere
    ollama:
      none: grades figures or responses that were recorded elsewhere
    hf:
      none: grades figures or responses that were recorded elsewhere
- key: showcase
  comparators:
    llama.cpp:
      none: examines a model or apr itself by apr's own methods
    ollama:
      none: examines a model or apr itself by apr's own methods
    hf:
      none: examines a model or apr itself by apr's own methods
- key: sim course-flow
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: sim emc-check
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: sim emc-validate
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: sim help
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: sim list-emc
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: sim pr-flow
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: sim render
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: sim repo-flow
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: sim run
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: sim validate
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: sim verify
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: sim version
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: stamp
  comparators:
    llama.cpp:
      none: repackages weights in ways that the pinned programs do not offer
    ollama:
      none: repackages weights in ways that the pinned programs do not offer
    hf:
      none: repackages weights in ways that the pinned programs do not offer
- key: surface
  hidden: true
  comparators:
    llama.cpp:
      none: examines a model or apr itself by apr's own methods
    ollama:
      none: examines a model or apr itself by apr's own methods
    hf:
      none: examines a model or apr itself by apr's own methods
- key: tensors
  judged_by: task
  comparators:
    llama.cpp: {none: the pinned package has no command that lists only tensors}
    ollama: {subcommand: show, args: {<none>: --verbose}}
    hf: {api: safetensors.safe_open, args: {}}
- key: test llm bench
  comparators:
    llama.cpp:
      none: grades figures or responses that were recorded elsewhere
    ollama:
      none: grades figures or responses that were recorded elsewhere
    hf:
      none: grades figures or responses that were recorded elsewhere
- key: test llm parity
  comparators:
    llama.cpp:
      none: grades figures or responses that were recorded elsewhere
    ollama:
      none: grades figures or responses that were recorded elsewhere
    hf:
      none: grades figures or responses that were recorded elsewhere
- key: test llm shape-check
  comparators:
    llama.cpp:
      none: grades figures or responses that were recorded elsewhere
    ollama:
      none: grades figures or responses that were recorded elsewhere
    hf:
      none: grades figures or responses that were recorded elsewhere
- key: test llm ttft-verdict
  comparators:
    llama.cpp:
      none: grades figures or responses that were recorded elsewhere
    ollama:
      none: grades figures or responses that were recorded elsewhere
    hf:
      none: grades figures or responses that were recorded elsewhere
- key: test tensor
  comparators:
    llama.cpp:
      none: examines a model or apr itself by apr's own methods
    ollama:
      none: examines a model or apr itself by apr's own methods
    hf:
      none: examines a model or apr itself by apr's own methods
- key: tokenize apply
  comparators:
    llama.cpp:
      none: belongs to training, and the comparators are pinned for inference alone
    ollama:
      none: belongs to training, and the comparators are pinned for inference alone
    hf:
      none: belongs to training, and the comparators are pinned for inference alone
- key: tokenize encode
  judged_by: task
  comparators:
    llama.cpp: {binary: llama-tokenize, args: {--prompt: -p, --file: -f}}
    ollama: {none: gives token ids only as a by-product of generating}
    hf: {api: AutoTokenizer.encode, args: {}}
- key: tokenize encode-corpus
  comparators:
    llama.cpp:
      none: belongs to training, and the comparators are pinned for inference alone
    ollama:
      none: belongs to training, and the comparators are pinned for inference alone
    hf:
      none: belongs to training, and the comparators are pinned for inference alone
- key: tokenize import-hf
  comparators:
    llama.cpp:
      none: belongs to training, and the comparators are pinned for inference alone
    ollama:
      none: belongs to training, and the comparators are pinned for inference alone
    hf:
      none: belongs to training, and the comparators are pinned for inference alone
- key: tokenize plan
  comparators:
    llama.cpp:
      none: belongs to training, and the comparators are pinned for inference alone
    ollama:
      none: belongs to training, and the comparators are pinned for inference alone
    hf:
      none: belongs to training, and the comparators are pinned for inference alone
- key: tokenize repair-manifest
  comparators:
    llama.cpp:
      none: belongs to training, and the comparators are pinned for inference alone
    ollama:
      none: belongs to training, and the comparators are pinned for inference alone
    hf:
      none: belongs to training, and the comparators are pinned for inference alone
- key: tokenize train
  comparators:
    llama.cpp:
      none: belongs to training, and the comparators are pinned for inference alone
    ollama:
      none: belongs to training, and the comparators are pinned for inference alone
    hf:
      none: belongs to training, and the comparators are pinned for inference alone
- key: tool-use-lint
  comparators:
    llama.cpp:
      none: grades figures or responses that were recorded elsewhere
    ollama:
      none: grades figures or responses that were recorded elsewhere
    hf:
      none: grades figures or responses that were recorded elsewhere
- key: trace
  comparators:
    llama.cpp:
      none: examines a model or apr itself by apr's own methods
    ollama:
      none: examines a model or apr itself by apr's own methods
    hf:
      none: examines a model or apr itself by apr's own methods
- key: train apply
  comparators:
    llama.cpp:
      none: belongs to training, and the comparators are pinned for inference alone
    ollama:
      none: belongs to training, and the comparators are pinned for inference alone
    hf:
      none: belongs to training, and the comparators are pinned for inference alone
- key: train archive
  comparators:
    llama.cpp:
      none: belongs to training, and the comparators are pinned for inference alone
    ollama:
      none: belongs to training, and the comparators are pinned for inference alone
    hf:
      none: belongs to training, and the comparators are pinned for inference alone
- key: train cluster-status
  comparators:
    llama.cpp:
      none: belongs to training, and the comparators are pinned for inference alone
    ollama:
      none: belongs to training, and the comparators are pinned for inference alone
    hf:
      none: belongs to training, and the comparators are pinned for inference alone
- key: train halving
  comparators:
    llama.cpp:
      none: belongs to training, and the comparators are pinned for inference alone
    ollama:
      none: belongs to training, and the comparators are pinned for inference alone
    hf:
      none: belongs to training, and the comparators are pinned for inference alone
- key: train plan
  comparators:
    llama.cpp:
      none: belongs to training, and the comparators are pinned for inference alone
    ollama:
      none: belongs to training, and the comparators are pinned for inference alone
    hf:
      none: belongs to training, and the comparators are pinned for inference alone
- key: train submit
  comparators:
    llama.cpp:
      none: belongs to training, and the comparators are pinned for inference alone
    ollama:
      none: belongs to training, and the comparators are pinned for inference alone
    hf:
      none: belongs to training, and the comparators are pinned for inference alone
- key: train sweep
  comparators:
    llama.cpp:
      none: belongs to training, and the comparators are pinned for inference alone
    ollama:
      none: belongs to training, and the comparators are pinned for inference alone
    hf:
      none: belongs to training, and the comparators are pinned for inference alone
- key: train watch
  comparators:
    llama.cpp:
      none: belongs to training, and the comparators are pinned for inference alone
    ollama:
      none: belongs to training, and the comparators are pinned for inference alone
    hf:
      none: belongs to training, and the comparators are pinned for inference alone
- key: tree
  comparators:
    llama.cpp:
      none: examines a model or apr itself by apr's own methods
    ollama:
      none: examines a model or apr itself by apr's own methods
    hf:
      none: examines a model or apr itself by apr's own methods
- key: tui
  comparators:
    llama.cpp:
      none: an interactive screen, with no output to set beside another engine's
    ollama:
      none: an interactive screen, with no output to set beside another engine's
    hf:
      none: an interactive screen, with no output to set beside another engine's
- key: tune
  comparators:
    llama.cpp:
      none: belongs to training, and the comparators are pinned for inference alone
    ollama:
      none: belongs to training, and the comparators are pinned for inference alone
    hf:
      none: belongs to training, and the comparators are pinned for inference alone
- key: typical-p-lint
  comparators:
    llama.cpp:
      none: grades figures or responses that were recorded elsewhere
    ollama:
      none: grades figures or responses that were recorded elsewhere
    hf:
      none: grades figures or responses that were recorded elsewhere
- key: unified-search-lint
  comparators:
    llama.cpp:
      none: grades figures or responses that were recorded elsewhere
    ollama:
      none: grades figures or responses that were recorded elsewhere
    hf:
      none: grades figures or responses that were recorded elsewhere
- key: unshard
  comparators:
    llama.cpp:
      none: repackages weights in ways that the pinned programs do not offer
    ollama:
      none: repackages weights in ways that the pinned programs do not offer
    hf:
      none: repackages weights in ways that the pinned programs do not offer
- key: validate
  comparators:
    llama.cpp:
      none: examines a model or apr itself by apr's own methods
    ollama:
      none: examines a model or apr itself by apr's own methods
    hf:
      none: examines a model or apr itself by apr's own methods
- key: validate-manifest
  comparators:
    llama.cpp:
      none: grades figures or responses that were recorded elsewhere
    ollama:
      none: grades figures or responses that were recorded elsewhere
    hf:
      none: grades figures or responses that were recorded elsewhere
- key: zram benchmark
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: zram create
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: zram remove
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
- key: zram status
  foreign: true
  comparators:
    llama.cpp:
      none: part of a separate tool that apr only hosts
    ollama:
      none: part of a separate tool that apr only hosts
    hf:
      none: part of a separate tool that apr only hosts
