# For each GGUF, by its SHA-256: the unquantised weights that the hf engine runs in its place.
# `crux-contracts sources add` writes an entry, and `sources verify` checks each against the hub.
schema: crux-hf-sources/v1
sources:
  20b450eca33c2ed59da5378ed1bee651eb09dfaabe7f20126d9d942f918f2588:
    hf:
      repo: HuggingFaceTB/SmolLM2-135M-Instruct
      revision: 12fd25f77366fa6b3b4b768ec3050bf629380bac
      dtype: float32
  bbfebbacb0ab2360aac7bd45a658866882111fe01538336850ac9cd0f328f1cf:
    hf:
      repo: HuggingFaceTB/SmolLM2-360M-Instruct
      revision: a10cc1512eabd3dde888204e902eca88bddb4951
      dtype: float32
  ba579d3b3a04a825a2f972b1c8bb8fced0bdaf99cc42dd05fd42cb476e4ebe30:
    hf:
      repo: HuggingFaceTB/SmolLM2-360M-Instruct
      revision: a10cc1512eabd3dde888204e902eca88bddb4951
      dtype: float32
