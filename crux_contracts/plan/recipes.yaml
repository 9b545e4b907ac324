# Unless it says otherwise, a model has 2 layers, a width of 64, and 4 heads in 2 groups.
# A prompt has 48 tokens, so windows and the ranges of rope scaling are smaller than that.

llama:
  model_type: llama
llama3:
  model_type: llama
  config:
    original_max_position_embeddings: 32 # some converters look only here
    rope_parameters:
      {rope_type: llama3, rope_theta: 500000.0, factor: 8.0, low_freq_factor: 1.0, high_freq_factor: 4.0,
       original_max_position_embeddings: 32}
llama-wide:
  model_type: llama
  config: {hidden_size: 256, intermediate_size: 512}
smollm2:
  model_type: llama
  config: {tie_word_embeddings: true, rope_parameters: {rope_theta: 100000.0}}
smollm3:
  model_type: smollm3
  config: {num_hidden_layers: 4} # the fourth has no rope
mixtral:
  model_type: mixtral
  config: {num_local_experts: 4}
  control: swapped-experts

qwen2:
  model_type: qwen2
qwen2.5:
  model_type: qwen2
  config:
    tie_word_embeddings: true
    max_position_embeddings: 512
    rope_parameters: {rope_type: yarn, rope_theta: 1000000.0, factor: 16.0, original_max_position_embeddings: 32}
qwen2-moe:
  model_type: qwen2_moe
  config: {num_experts: 4, num_experts_per_tok: 2, moe_intermediate_size: 64, shared_expert_intermediate_size: 128}
  control: swapped-experts
qwen3:
  model_type: qwen3
  config: {head_dim: 32}
qwen3-moe:
  model_type: qwen3_moe
  config: {head_dim: 32, num_experts: 4, num_experts_per_tok: 2, moe_intermediate_size: 64, norm_topk_prob: true}
  control: swapped-experts
qwen3.5:
  model_type: qwen3_5_text
  config:
    num_hidden_layers: 4 # three of linear attention, then one of full
    head_dim: 256
    linear_num_key_heads: 2
    linear_num_value_heads: 4
    linear_key_head_dim: 32
    linear_value_head_dim: 32
    rope_parameters: {rope_theta: 10000000.0, partial_rotary_factor: 0.25, mrope_section: [11, 11, 10], mrope_interleaved: true}
  control: swapped-layers # rope turns a quarter of one layer's heads, which is too little

gemma3:
  model_type: gemma3_text
  config:
    num_hidden_layers: 6 # five with a window, then one without
    head_dim: 32
    query_pre_attn_scalar: 32
    sliding_window: 16
    final_logit_softcapping: 10.0
  control: sliding-window
phi2:
  model_type: phi
  config: {num_key_value_heads: 4, intermediate_size: 256} # llama.cpp's converter assumes four times the width
  control: swapped-layers
phi4:
  model_type: phi3
  config: {original_max_position_embeddings: 2048, partial_rotary_factor: 0.75, rope_parameters: {rope_theta: 250000.0}}
glm4:
  model_type: glm4
  config: {head_dim: 16}
granite:
  model_type: granite
  config: {embedding_multiplier: 2.0, residual_multiplier: 0.5, attention_multiplier: 0.2, logits_scaling: 0.8}
granite-moe:
  model_type: granitemoe
  config: {num_local_experts: 4, attention_multiplier: 0.2, tie_word_embeddings: true}
  control: swapped-experts
olmo:
  model_type: olmo
  config: {clip_qkv: 2.0}
olmo2:
  model_type: olmo2
olmoe:
  model_type: olmoe
  config: {num_experts: 4, num_experts_per_tok: 2, num_key_value_heads: 4}
  control: swapped-experts
command-r:
  model_type: cohere
  config: {logit_scale: 0.8}
command-r7b:
  model_type: cohere2
  config: {num_hidden_layers: 4, sliding_window: 16, logit_scale: 0.8, rotary_pct: 1.0}
  control: sliding-window
exaone4:
  model_type: exaone4
  config: {sliding_window: null, sliding_window_pattern: null, layer_types: [full_attention, full_attention]}
starcoder2:
  model_type: starcoder2
stablelm:
  model_type: stablelm
  control: swapped-layers # llama.cpp's converter does not write its rope base
gpt2:
  model_type: gpt2
  config: {n_ctx: 2048}
  control: swapped-layers
arcee:
  model_type: arcee
seed-oss:
  model_type: seed_oss
  config: {head_dim: 16}
lfm2:
  model_type: lfm2
  config: {layer_types: [conv, full_attention], block_auto_adjust_ff_dim: false}
  control: swapped-layers
deepseek-v3:
  model_type: deepseek_v3
  config:
    {num_key_value_heads: 4, first_k_dense_replace: 1, n_routed_experts: 8, n_group: 2, topk_group: 1,
     num_experts_per_tok: 2, moe_intermediate_size: 64, q_lora_rank: 32, kv_lora_rank: 32, qk_rope_head_dim: 16,
     qk_nope_head_dim: 32, v_head_dim: 32, num_mtp_layers: 0, scoring_func: sigmoid}
  control: swapped-experts

# Any other model type is made from its defaults. Those below need more, as their defaults are unlike any real
# checkpoint, or lack a key that the converter reads.

afmoe: {from_defaults: afmoe, config: {mup_enabled: true, route_norm: true}}
bamba: {from_defaults: bamba, config: {attn_layer_indices: [1], attn_rotary_emb: 8}}
bamba-full-rope: # llama.cpp's converter spoils a partial rope, and this one still tests the rest
  from_defaults: bamba
  config: {attn_layer_indices: [1], rope_parameters: {rope_theta: 10000.0, partial_rotary_factor: 1.0}}
dbrx:
  from_defaults: dbrx
  config:
    attn_config: {kv_n_heads: 2, clip_qkv: 2.0, rope_theta: 10000.0}
    ffn_config: {ffn_hidden_size: 64, moe_num_experts: 4, moe_top_k: 2}
dots1: {from_defaults: dots1, config: {scoring_func: sigmoid, first_k_dense_replace: 1}}
ernie4-5-moe: {from_defaults: ernie4_5_moe, config: {moe_num_shared_experts: 1}}
exaone-moe: {from_defaults: exaone_moe, config: {scoring_func: sigmoid}}
falcon: {from_defaults: falcon, config: {num_kv_heads: 1}}
falcon-h1: {from_defaults: falcon_h1, config: {head_dim: 16}}
gemma3n: # llama.cpp divides a variance by one less than this width, which matters only in a narrow layer
  {from_defaults: gemma3n_text, config: {intermediate_size: 4096}}
gemma4: {from_defaults: gemma4_text, config: {global_head_dim: 64, final_logit_softcapping: 30.0}}
glm4-moe-lite: {from_defaults: glm4_moe_lite, config: {first_k_dense_replace: 1, scoring_func: sigmoid}}
gpt-oss: {from_defaults: gpt_oss}
gpt-oss-truncated: # llama.cpp ignores `truncate: false`, and this one still tests the rest of the graph
  from_defaults: gpt_oss
  config:
    rope_parameters: {rope_type: yarn, rope_theta: 150000.0, factor: 32.0, original_max_position_embeddings: 32}
granitemoehybrid: {from_defaults: granitemoehybrid, config: {layer_types: [linear_attention, full_attention]}}
kimi-linear:
  from_defaults: kimi_linear
  config:
    num_hidden_layers: 2
    first_k_dense_replace: 0 # transformers saves a dense layer under the name of its experts
    moe_router_activation_func: sigmoid
    linear_attn_config: {kda_layers: [1], full_attn_layers: [2], head_dim: 32, num_heads: 4, short_conv_kernel_size: 4}
laguna: {from_defaults: laguna, config: {layer_types: [full_attention, sliding_attention]}}
lfm2-moe: {from_defaults: lfm2_moe, config: {layer_types: [conv, full_attention]}}
mamba2: {from_defaults: mamba2, config: {n_groups: 1}} # transformers takes its norm over all groups at once
mellum: {from_defaults: mellum, config: {layer_types: [sliding_attention, full_attention]}}
minimax-m2: {from_defaults: minimax_m2, config: {rotary_dim: 32, scoring_func: sigmoid}}
nemotron-h: {from_defaults: nemotron_h, config: {layers_block_type: [linear_attention, moe, full_attention]}}
# llama.cpp's converter stops on these unless they declare a layer for multi-token prediction.
qwen3-next: {from_defaults: qwen3_next, config: {mtp_num_hidden_layers: 1}}
qwen3.5-moe: {from_defaults: qwen3_5_moe_text, config: {mtp_num_hidden_layers: 1}}
qwen3.5-mtp: {from_defaults: qwen3_5_text, config: {mtp_num_hidden_layers: 1, head_dim: 256}}
qwen4-exp:
  from_defaults: qwen4_exp_text
  config:
    {mtp_num_hidden_layers: 1, indexer_n_heads: 2, indexer_kv_heads: 1, indexer_head_dim: 32, indexer_budget: 64,
     indexer_compress_ratio: 4, output_gate_type: sigmoid, head_dim: 128,
     rope_parameters: {rope_theta: 10000.0, partial_rotary_factor: 0.25}}
