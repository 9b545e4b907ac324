# The model types of transformers 5.17 that predict text. The gate runs nothing, so it cannot ask for them.
known:
  [afmoe, apertus, arcee, aria_text, axk1, axk2, bamba, bart, bert, bert-generation, big_bird,
   bigbird_pegasus, biogpt, bitnet, blenderbot, blenderbot-small, bloom, blt, camembert, codegen, cohere,
   cohere2, cohere2_moe, cohere_compass_text, cpmant, ctrl, cwm, data2vec-text, dbrx, deepseek_v2,
   deepseek_v3, deepseek_v32, deepseek_v4, diffllama, doge, dots1, electra, emu3, ernie, ernie4_5,
   ernie4_5_moe, exaone4, exaone_moe, falcon, falcon_h1, falcon_mamba, flex_olmo, fuyu, gemma, gemma2,
   gemma3_text, gemma3n_text, gemma4_assistant, gemma4_text, gemma4_unified_assistant, gemma4_unified_text,
   git, glm, glm4, glm4_moe, glm4_moe_lite, glm_moe_dsa, gpt-sw3, gpt2, gpt_bigcode, gpt_neo, gpt_neox,
   gpt_neox_japanese, gpt_oss, gptj, granite, granite_swa, granitemoe, granitemoe_swa, granitemoehybrid,
   granitemoeshared, helium, hrm_text, hunyuan_v1_dense, hunyuan_v1_moe, hy_v3, hy_v4, hyperclovax,
   inkling_text, jais2, jamba, jetmoe, kimi_linear, laguna, lfm2, lfm2_moe, llama, llama4_text, longcat_flash,
   mamba, mamba2, marian, mbart, megatron-bert, mellum, mimo_v2_flash, minicpm3, minimax, minimax_m2,
   minimax_m3_vl_text, ministral, ministral3, mistral, mixtral, mllama, modernbert-decoder, moshi, mpt,
   musicgen, musicgen_melody, mvp, nanochat, nemotron, nemotron_h, olmo, olmo2, olmo3, olmo_hybrid, olmoe,
   openai-gpt, opt, pegasus, persimmon, phi, phi3, phi4_multimodal, phimoe, plbart, prophetnet, qwen2,
   qwen2_moe, qwen3, qwen3_5_moe_text, qwen3_5_text, qwen3_moe, qwen3_next, qwen4_exp_text, recurrent_gemma,
   reformer, rembert, roberta, roberta-prelayernorm, roc_bert, roformer, rwkv, seed_oss, smollm3, solar_open,
   stablelm, starcoder2, trocr, vaultgemma, whisper, xglm, xlm, xlm-roberta, xlm-roberta-xl, xlnet, xlstm,
   xmod, youtu, zamba, zamba2, zaya]

# The families that `all` leaves out, as llama.cpp 1.0.0-dev's converter makes no usable model of them.
untested:
  bitnet: the converter rounds the weights to three values, so it writes another model than the reference
  deepseek-v32: the converter wants a tokenizer that it knows and that adds a start token, and we have none
  deepseek-v4: the converter reads DeepSeek's own checkpoints, whose settings transformers does not write
  gemma4-assistant: it drafts for another model, and cannot run alone
  gemma4-unified-assistant: it drafts for another model, and cannot run alone
  gpt-neox: the converter reads `rotary_pct`, which transformers 5 drops
  hunyuan-v1-moe: the converter takes only Hunyuan's own tokenizer, which is remote code
  hy-v4: the converter cannot map the names under which transformers saves its tensors
  mimo-v2-flash: the converter reads Xiaomi's own settings, which transformers does not write
  qwen3.5: the converter stops unless a layer for multi-token prediction is declared, as in `qwen3.5-mtp`
