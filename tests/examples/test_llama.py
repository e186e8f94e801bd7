"""examples/llama against NumPy and `transformers`, and on files and arguments that it must refuse."""

import json
import sys

import ml_dtypes
import numpy as np
import pytest

from examples.llama_checkpoints import (
    CONFIG,
    LLAMA,
    LLAMA3_ROPE,
    generate,
    random_tensors,
    reference_logits,
    safetensors,
    write_checkpoint,
)
from examples.references import nucleus
from harness import run_program, simulator_environment

PROMPT = [5, 99, 0, 42, 100, 17, 3]
# Logits have a standard deviation of 1, and activations are rounded to the weights' type between kernels.
TOLERANCES = {np.float32: 1e-4, np.float16: 0.01, ml_dtypes.bfloat16: 0.06}
NORM, EMBEDDING = "model.norm.weight", "model.embed_tokens.weight"
ORIGINAL_CONTEXT = "original_max_position_embeddings"


@pytest.mark.gpu
@pytest.mark.timeout(300)
def test_logits_match_transformers(tmp_path, monkeypatch):
    # Imports are most of this test's time, and transformers takes these whenever it finds them.
    for optional in "accelerate", "kernels", "peft", "scipy", "sklearn", "timm", "torchaudio", "torchvision":
        monkeypatch.setitem(sys.modules, optional, None)
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    sizes = {"hidden_size": 2048, "intermediate_size": 8192, "vocab_size": 20000, "num_attention_heads": 32}
    config = CONFIG | sizes | {"num_key_value_heads": 8, "rope_scaling": LLAMA3_ROPE, "eos_token_id": None}
    torch.manual_seed(0)
    with torch.device("cuda"):
        model = transformers.LlamaForCausalLM(transformers.LlamaConfig(**config))
    for parameter in model.parameters():
        parameter.data = parameter.data.bfloat16()
    model.save_pretrained(tmp_path, max_shard_size="200MB")
    prompt = list(range(1000, 1150))
    tokens, logits = generate(tmp_path, prompt, 8, device="cuda")
    with torch.no_grad():
        expected = model.float()(torch.tensor([prompt + tokens[:-1]], device="cuda")).logits[0, -8:]
    np.testing.assert_allclose(logits, expected.cpu().numpy(), rtol=0, atol=TOLERANCES[ml_dtypes.bfloat16])


def check_against_numpy(folder, config, dtype, prompt, steps=4, **where):
    tensors = random_tensors(config, dtype)
    write_checkpoint(folder, config, tensors)
    tokens, logits = generate(folder, prompt, steps, **where)
    assert len(tokens) == steps
    assert tokens == logits.argmax(1).tolist()
    expected = reference_logits(config, tensors, prompt + tokens[:-1])[len(prompt) - 1 :]
    np.testing.assert_allclose(logits, expected, rtol=0, atol=TOLERANCES[dtype])


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("where", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_logits_match_numpy(tmp_path, dtype, where):
    check_against_numpy(tmp_path, CONFIG, dtype, PROMPT, device=where)


@pytest.mark.no_asan
def test_logits_match_numpy_on_the_simulator(tmp_path):
    config = CONFIG | {"num_hidden_layers": 1, "head_dim": 16}
    check_against_numpy(
        tmp_path, config, ml_dtypes.bfloat16, PROMPT, 2, device="cuda", env=simulator_environment()
    )


@pytest.mark.parametrize(
    "changes",
    [
        {"tie_word_embeddings": True},
        {"head_dim": 20, "num_key_value_heads": 6},
        {"rope_scaling": LLAMA3_ROPE},
        {"rope_scaling": {"type": "linear", "factor": 4}},
        {"rope_parameters": LLAMA3_ROPE | {"rope_theta": 90.0}},
        {"intermediate_size": 8200, "num_hidden_layers": 1},
    ],
    ids=lambda changes: next(iter(changes)),
)
def test_variants_of_the_model(tmp_path, changes):
    check_against_numpy(tmp_path, CONFIG | changes, np.float32, PROMPT)


@pytest.mark.parametrize("length", [1, 64, 127])
def test_prompts_that_end_at_the_edges_of_tiles(tmp_path, length):
    check_against_numpy(tmp_path, CONFIG, np.float32, [7 * i % 101 for i in range(length)])


@pytest.fixture
def folder(tmp_path):
    write_checkpoint(tmp_path, CONFIG, random_tensors(CONFIG))
    return tmp_path


def test_shards_give_the_same_logits(folder):
    _, whole = generate(folder, PROMPT, 2)
    tensors = random_tensors(CONFIG)
    files = {name: f"part-{index % 3}.safetensors" for index, name in enumerate(tensors)}
    for file in set(files.values()):
        (folder / file).write_bytes(
            safetensors({name: tensors[name] for name in files if files[name] == file})
        )
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": files}))
    (folder / "model.safetensors").unlink()
    np.testing.assert_array_equal(generate(folder, PROMPT, 2)[1], whole)


def test_generation_ends_at_a_stop_token(folder):
    tokens, _ = generate(folder, PROMPT, 6)
    (folder / "config.json").write_text(json.dumps(CONFIG | {"eos_token_id": [1000, tokens[2]]}))
    assert generate(folder, PROMPT, 6)[0] == tokens[: tokens.index(tokens[2]) + 1]


@pytest.mark.parametrize("own_stops", [True, False])
def test_the_stop_tokens_of_the_generation_config_replace_the_models(folder, own_stops):
    tokens, _ = generate(folder, PROMPT, 6)
    last = tokens.index(next(token for token in tokens if token != tokens[0]))
    (folder / "config.json").write_text(json.dumps(CONFIG | {"eos_token_id": tokens[0]}))
    (folder / "generation_config.json").write_text(
        json.dumps({"eos_token_id": [tokens[last]]} if own_stops else {})
    )
    assert generate(folder, PROMPT, 6)[0] == (tokens[: last + 1] if own_stops else tokens)


@pytest.mark.parametrize("stored", ["the head alone", "the same twice", "two tables"])
def test_a_tied_model_uses_the_tables_that_it_stores(tmp_path, stored):
    tensors = random_tensors(CONFIG)
    if stored != "two tables":
        tensors[EMBEDDING] = tensors["lm_head.weight"]
    saved = {name: x for name, x in tensors.items() if name != EMBEDDING or stored != "the head alone"}
    write_checkpoint(tmp_path, CONFIG | {"tie_word_embeddings": True}, saved)
    expected = reference_logits(CONFIG, tensors, PROMPT)[-1:]
    np.testing.assert_allclose(
        generate(tmp_path, PROMPT, 1)[1], expected, rtol=0, atol=TOLERANCES[np.float32]
    )


def test_which_file_holds_the_weights(folder):
    whole, other = generate(folder, PROMPT, 1)[1], {name: -x for name, x in random_tensors(CONFIG).items()}
    (folder / "old.safetensors").write_bytes(safetensors(other))
    index = {"weight_map": dict.fromkeys(other, "old.safetensors")}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))
    np.testing.assert_array_equal(generate(folder, PROMPT, 1)[1], whole)

    (folder / "config.json").write_text(json.dumps(CONFIG | {"transformers_weights": "old.safetensors"}))
    expected = reference_logits(CONFIG, other, PROMPT)[-1:]
    np.testing.assert_allclose(generate(folder, PROMPT, 1)[1], expected, rtol=0, atol=TOLERANCES[np.float32])


@pytest.mark.parametrize(
    "spelling",
    [
        {"rope_scaling": LLAMA3_ROPE, "rope_parameters": {"rope_type": "default"}},
        {"rope_scaling": {}, "rope_parameters": LLAMA3_ROPE},
        {"rope_scaling": LLAMA3_ROPE | {ORIGINAL_CONTEXT: 8}, ORIGINAL_CONTEXT: 64},
        {"rope_scaling": LLAMA3_ROPE | {ORIGINAL_CONTEXT: None}, "max_position_embeddings": 64},
    ],
)
def test_each_spelling_of_rope_means_the_same(folder, spelling):
    (folder / "config.json").write_text(json.dumps(CONFIG | spelling))
    expected = reference_logits(CONFIG | {"rope_scaling": LLAMA3_ROPE}, random_tensors(CONFIG), PROMPT)[-1:]
    np.testing.assert_allclose(generate(folder, PROMPT, 1)[1], expected, rtol=0, atol=TOLERANCES[np.float32])


@pytest.mark.parametrize("where", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_sampling_follows_the_seed_and_stays_in_the_nucleus(folder, where):
    def sample(seed):
        return generate(
            folder, PROMPT, 24, "--temperature", 0.7, "--top-p", 0.5, "--seed", seed, device=where
        )

    tokens, logits = sample(1)
    assert (nucleus(logits, 0.7, 0.5)[range(24), tokens] > 0).all()
    assert tokens != logits.argmax(1).tolist()
    assert sample(1)[0] == tokens != sample(2)[0]


def refusal(*arguments, status=1):
    result = run_program(LLAMA, "--device", "cpu", *arguments, status=status)
    assert result.stdout == ""
    return result.stderr


@pytest.mark.parametrize("kept", [0, 5, 100, 100_000, -1])
def test_a_truncated_file_is_refused(folder, kept):
    file = folder / "model.safetensors"
    file.write_bytes(file.read_bytes()[:kept])
    assert f"{file}: the file is truncated" in refusal(folder, 1)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"hidden_size": 96}, "embed_tokens.weight has shape [101, 72], but config.json calls for [101, 96]"),
        ({"num_key_value_heads": 3}, "k_proj.weight has shape [24, 72], but config.json calls for [36, 72]"),
        ({"num_hidden_layers": 3}, "no tensor model.layers.2.input_layernorm.weight"),
        ({"num_hidden_layers": 1}, "config.json has no place for model.layers.1."),
        ({"num_key_value_heads": 4}, "num_key_value_heads must divide num_attention_heads"),
        ({"hidden_size": None}, "hidden_size is missing"),
        ({"hidden_size": "72"}, "hidden_size must be a positive number"),
        ({"vocab_size": 2**62}, "vocab_size must be a whole number, at most"),
        ({"head_dim": 13}, "head_dim must be even"),
        ({"model_type": "gpt2"}, 'model_type is "gpt2", and only "llama" is supported'),
        ({"attention_bias": True}, "with a bias are not supported"),
        ({"rope_scaling": {"rope_type": "yarn"}}, 'RoPE of type "yarn" is not supported'),
        ({"partial_rotary_factor": 0.5}, "partial_rotary_factor is not supported"),
        ({"transformers_weights": "../model.safetensors"}, "must name a file in the model's folder"),
        ({"eos_token_id": "</s>"}, "eos_token_id must be an integer"),
    ],
)
def test_a_mismatched_configuration_is_refused(folder, changes, message):
    (folder / "config.json").write_text(json.dumps(CONFIG | changes))
    assert message in refusal(folder, 1)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"dtype": "I8"}, f"{NORM} is I8, and only BF16, F16 and F32 are supported"),
        ({"dtype": "F16"}, f"{NORM} is F16, unlike model.embed_tokens.weight"),
        ({"data_offsets": [0, 4]}, f"the size of {NORM} does not suit its shape"),
        ({"data_offsets": [-288, 0]}, f"entry for {NORM} is malformed"),
        ({"shape": "wide"}, f"entry for {NORM} is malformed"),
    ],
)
def test_a_damaged_header_is_refused(folder, entry, message):
    (folder / "model.safetensors").write_bytes(safetensors(random_tensors(CONFIG), **{NORM: entry}))
    assert message in refusal(folder, 1)


def test_missing_and_malformed_files_are_named(folder):
    (folder / "model.safetensors").write_bytes((2).to_bytes(8, "little") + b"{]")
    assert "model.safetensors: the header is malformed" in refusal(folder, 1)
    (folder / "model.safetensors").unlink()
    assert "model.safetensors: No such file" in refusal(folder, 1)
    (folder / "generation_config.json").write_text("[]")
    assert "generation_config.json: expected an object" in refusal(folder, 1)
    (folder / "config.json").write_text('{\n"hidden_size": }')
    assert "config.json:2:" in refusal(folder, 1)
    assert "config.json: No such file" in refusal(folder / "elsewhere", 1)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([101], 1, "token 101 is outside the vocabulary of 101"),
        ([1, "--steps", 256], 1, "257 tokens, and the model takes 256"),
        ([], 2, "at least one token id"),
        (["hello"], 2, "got hello"),
        ([1, "--steps"], 2, "no value follows --steps"),
        ([1, "--temperature", "nan"], 2, "a temperature of 0 or more, got nan"),
        ([1, "--temperature", 1, "--top-p", 0], 2, "a probability above 0, up to 1, got 0"),
        ([1, "--top-p", 0.9], 2, "--top-p needs a --temperature"),
        ([1, "--device", "tpu"], 2, "unknown device tpu"),
    ],
)
def test_bad_arguments_are_refused(folder, arguments, status, message):
    assert message in refusal(folder, *arguments, status=status)
