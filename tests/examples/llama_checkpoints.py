"""Writes small Llama checkpoints, runs examples/llama on them, and computes the same model in NumPy."""

import json

import ml_dtypes
import numpy as np

from harness import BUILD, run_program

LLAMA = BUILD / "examples/llama/llama"
DTYPE_NAMES = {np.float32: "F32", np.float16: "F16", ml_dtypes.bfloat16: "BF16", np.int8: "I8"}

# No size is a power of two, so every tile is ragged.
CONFIG = {
    "model_type": "llama",
    "num_hidden_layers": 2,
    "hidden_size": 72,
    "intermediate_size": 104,
    "num_attention_heads": 6,
    "num_key_value_heads": 2,
    "vocab_size": 101,
    "rms_norm_eps": 1e-5,
    "rope_theta": 500.0,
    "max_position_embeddings": 256,
}
LLAMA3_ROPE = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}


def head_size(config):
    return config.get("head_dim", config["hidden_size"] // config["num_attention_heads"])


def random_tensors(config, dtype=np.float32):
    width, mlp_width = config["hidden_size"], config["intermediate_size"]
    queries, keys = (config[f"num_{kind}_heads"] * head_size(config) for kind in ("attention", "key_value"))
    layer = {
        "input_layernorm": (width,),
        "post_attention_layernorm": (width,),
        "self_attn.q_proj": (queries, width),
        "self_attn.k_proj": (keys, width),
        "self_attn.v_proj": (keys, width),
        "self_attn.o_proj": (width, queries),
        "mlp.gate_proj": (mlp_width, width),
        "mlp.up_proj": (mlp_width, width),
        "mlp.down_proj": (width, mlp_width),
    }
    shapes = {"model.embed_tokens": (config["vocab_size"], width), "model.norm": (width,)}
    if not config.get("tie_word_embeddings"):
        shapes["lm_head"] = shapes["model.embed_tokens"]
    for index in range(config["num_hidden_layers"]):
        shapes |= {f"model.layers.{index}.{name}": shape for name, shape in layer.items()}
    rng = np.random.default_rng(0)
    return {
        f"{name}.weight": (rng.normal(size=shape) / np.sqrt(shape[-1]) + (len(shape) == 1)).astype(dtype)
        for name, shape in shapes.items()
    }


def safetensors(tensors, **header_changes):
    """The bytes of a file."""
    header, data = {"__metadata__": {"format": "pt"}}, b""
    for name, tensor in tensors.items():
        offsets = [len(data), len(data) + tensor.nbytes]
        header[name] = {
            "dtype": DTYPE_NAMES[tensor.dtype.type],
            "shape": tensor.shape,
            "data_offsets": offsets,
        }
        data += tensor.tobytes()
    for name, changes in header_changes.items():
        header[name] |= changes
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + data


def write_checkpoint(folder, config, tensors):
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "model.safetensors").write_bytes(safetensors(tensors))


def generate(folder, prompt, steps, *flags, device="cpu", env=None):
    """The new tokens, and the logits from which each was picked."""
    options = "--steps", steps, "--device", device, "--logits", folder / "logits", *flags
    tokens = [int(word) for word in run_program(LLAMA, folder, *prompt, *options, env=env).stdout.split()]
    return tokens, np.fromfile(folder / "logits", np.float32).reshape(len(tokens), -1)


def _frequencies(config):
    rope = config.get("rope_parameters") or config.get("rope_scaling") or {}
    size = head_size(config)
    plain = rope.get("rope_theta", config["rope_theta"]) ** (-np.arange(0, size, 2) / size)
    slowed = plain / rope.get("factor", 1)
    if rope.get("rope_type") != "llama3":
        return slowed
    turns = rope["original_max_position_embeddings"] * plain / (2 * np.pi)
    return slowed + (plain - slowed) * np.interp(
        turns, [rope["low_freq_factor"], rope["high_freq_factor"]], [0, 1]
    )


def reference_logits(config, tensors, tokens):
    """The logits after each token, in f64 and with no cache."""
    weights = {name.removesuffix(".weight"): x.astype(np.float64) for name, x in tensors.items()}
    count, size = len(tokens), head_size(config)
    rotations = np.exp(1j * np.arange(count)[:, None] * _frequencies(config))

    def norm(x, name):
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + config["rms_norm_eps"]) * weights[name]

    def heads(x, name):
        split = (x @ weights[name].T).reshape(count, -1, size).transpose(1, 0, 2)
        return split.repeat(config["num_attention_heads"] // len(split), axis=0)

    def rotate(x):
        turned = (x[..., : size // 2] + 1j * x[..., size // 2 :]) * rotations
        return np.concatenate([turned.real, turned.imag], -1)

    x = weights["model.embed_tokens"][tokens]
    for index in range(config["num_hidden_layers"]):
        layer = f"model.layers.{index}"
        q, k, v = (heads(norm(x, f"{layer}.input_layernorm"), f"{layer}.self_attn.{n}_proj") for n in "qkv")
        p = np.tril(np.exp(rotate(q) @ rotate(k).transpose(0, 2, 1) / np.sqrt(size)))
        attended = (p / p.sum(-1, keepdims=True) @ v).transpose(1, 0, 2).reshape(count, -1)
        x = x + attended @ weights[f"{layer}.self_attn.o_proj"].T
        normal = norm(x, f"{layer}.post_attention_layernorm")
        gate, up = (normal @ weights[f"{layer}.mlp.{name}_proj"].T for name in ("gate", "up"))
        x = x + gate / (1 + np.exp(-gate)) * up @ weights[f"{layer}.mlp.down_proj"].T
    return norm(x, "model.norm") @ weights.get("lm_head", weights["model.embed_tokens"]).T
