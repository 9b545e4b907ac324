# Models that see. The language model has the usual sizes, and the picture has a size that the model takes as it is.

smolvlm:
  model_type: idefics3
  config:
    scale_factor: 2
    text_config: {model_type: llama, architectures: [LlamaForCausalLM]}
    vision_config: &siglip
      {hidden_size: 64, intermediate_size: 128, num_hidden_layers: 2, num_attention_heads: 4, image_size: 64, patch_size: 8}
  control: swapped-vision-layers
  vision:
    placeholder: <image>
    tokens: {<image>: image_token_id, <fake_token_around_image>: null, <global-img>: null, <end_of_utterance>: null,
             <row_1_col_1>: null, <row_1_col_2>: null, <row_2_col_1>: null, <row_2_col_2>: null}
    size: [128, 128] # four tiles, and a smaller copy of the whole
    preprocessor: {image_processor_type: Idefics3ImageProcessor, size: {longest_edge: 128}, max_image_size: {longest_edge: 64}}
    processor: {processor_class: Idefics3Processor, image_seq_len: 16}

gemma3-vision:
  model_type: gemma3
  config:
    mm_tokens_per_image: 16
    text_config: {num_hidden_layers: 6, head_dim: 16, query_pre_attn_scalar: 16, sliding_window: 64}
    vision_config: {<<: *siglip, vision_use_head: false}
  control: swapped-vision-layers
  vision:
    placeholder: <start_of_image>
    tokens: {<start_of_image>: boi_token_index, <end_of_image>: eoi_token_index, <image_soft_token>: image_token_index}
    size: [64, 64]
    renamed: {vision_tower.: vision_tower.vision_model.} # as in the published checkpoints
    tokenizer:
      extra_special_tokens: {boi_token: <start_of_image>, eoi_token: <end_of_image>, image_token: <image_soft_token>}
    preprocessor: {image_processor_type: Gemma3ImageProcessor, size: {height: 64, width: 64}, image_seq_length: 16}
    processor: {processor_class: Gemma3Processor, image_seq_length: 16}

# llama.cpp's converter names the merger's layers only in a tower of three or more.
qwen2-vl:
  model_type: qwen2_vl
  config:
    text_config: &mrope {rope_parameters: {rope_type: default, rope_theta: 10000.0, mrope_section: [2, 3, 3]}}
    vision_config: {depth: 3, embed_dim: 64, hidden_size: 64, mlp_ratio: 2, num_heads: 4, patch_size: 8}
  control: swapped-vision-layers
  vision: &qwen
    placeholder: <|vision_start|><|image_pad|><|vision_end|>
    tokens: {<|vision_start|>: vision_start_token_id, <|vision_end|>: vision_end_token_id,
             <|image_pad|>: image_token_id, <|video_pad|>: video_token_id}
    size: [96, 64]
    preprocessor: {image_processor_type: Qwen2VLImageProcessor, patch_size: 8}
    processor: {processor_class: Qwen2VLProcessor}

qwen2.5-vl:
  model_type: qwen2_5_vl
  config:
    text_config: *mrope
    vision_config:
      {depth: 3, hidden_size: 64, intermediate_size: 128, out_hidden_size: 64, num_heads: 4, patch_size: 14,
       fullatt_block_indexes: [2]}
  control: swapped-vision-layers
  vision:
    <<: *qwen
    size: [168, 140] # more than one window of 112 pixels each way
    preprocessor: {image_processor_type: Qwen2VLImageProcessor, patch_size: 14}
    processor: {processor_class: Qwen2_5_VLProcessor}

qwen3-vl:
  model_type: qwen3_vl
  config:
    text_config:
      {head_dim: 16, rope_parameters: {rope_type: default, rope_theta: 10000.0, mrope_section: [4, 2, 2], mrope_interleaved: true}}
    vision_config:
      {depth: 2, hidden_size: 64, intermediate_size: 128, out_hidden_size: 64, num_heads: 4, patch_size: 8,
       num_position_embeddings: 64, deepstack_visual_indexes: [0]}
  control: swapped-vision-layers
  vision:
    <<: *qwen
    processor: {processor_class: Qwen3VLProcessor}
