"""examples/llama decoding at batch 1, beside PyTorch and a copy that moves as many bytes as the weights."""

import json
import re
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from torch.nn.functional import rms_norm, silu

from bench import BUILD, timing
from bench.data import DEVICE, empty, normal, size_in_bytes
from bench.judges import against
from bench.kernels import Call
from bench.peers import torch_llama
from bench.peers.torch_llama import Model, Sequence, Shapes
from bench.race import Race, copy_peer
from bench.results import COPY, OURS, Goal, Score
from bench.rows import Options, Row
from bench.workers import describe

LLAMA_1B = Shapes(layers=16, width=2048, mlp_width=8192, heads=32, kv_heads=8, vocabulary=128256)
PROMPT = list(range(100, 228))
STEPS = 128  # of which the first reads the prompt, and is not timed
CAPACITY = len(PROMPT) + STEPS
# In standard deviations of the logits. A token picked at random is about 4 short of the best.
TOLERANCE = 0.3

Decoded = tuple[float, list[int]]  # the seconds for one token, and the tokens


def _save(model: Model, folder: Path) -> None:
    from safetensors.torch import save_file  # no other row needs it

    shapes = model.shapes
    config = {
        "num_hidden_layers": shapes.layers,
        "hidden_size": shapes.width,
        "intermediate_size": shapes.mlp_width,
        "num_attention_heads": shapes.heads,
        "num_key_value_heads": shapes.kv_heads,
        "vocab_size": shapes.vocabulary,
        "rms_norm_eps": torch_llama.EPSILON,
        "rope_theta": torch_llama.ROPE_THETA,
        "tie_word_embeddings": True,
    }
    folder.mkdir(exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config))
    save_file(
        {name: x.to("cpu", copy=True) for name, x in model.named_tensors().items()},
        folder / "model.safetensors",
    )


def _with_tilec(options: Options) -> Decoded:
    command = [BUILD / "examples/llama/llama", options.scratch / "llama", *PROMPT]
    command += ["--steps", STEPS, "--device", DEVICE]
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=40, check=False)
    rate = re.search(r"([\d.]+) tokens/s", done.stderr)
    if done.returncode or not rate:
        raise RuntimeError(done.stderr or f"exit status {done.returncode}")
    return 1 / float(rate[1]), list(map(int, done.stdout.split()))


def _as_graph(step: Callable[[], None]) -> Callable[[], None]:
    step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    replay: Callable[[], None] = graph.replay
    return replay


def _with_pytorch(model: Model, compiled: bool) -> Decoded:
    sequence = Sequence(model, PROMPT, CAPACITY)
    sequence.step(len(PROMPT))
    step = _as_graph(partial(sequence.step, 1, torch_llama.compiled_layer())) if compiled else sequence.step
    sequence.position.fill_(len(PROMPT))
    timing.synchronize("PyTorch")
    start = time.perf_counter()
    for _ in range(STEPS - 1):
        step()
    tokens = sequence.tokens[len(PROMPT) :].tolist()
    return (time.perf_counter() - start) / (STEPS - 1), tokens


class Decoding:
    work = 1

    def __init__(self, shapes: Shapes) -> None:
        self._model = Model(shapes)

    def prepare(self, options: Options) -> dict[str, Score]:
        _save(self._model, options.scratch / "llama")
        _with_tilec(options)
        if options.peers == "all":
            self._score(partial(_with_pytorch, self._model, True))
        return {}

    def measure(self, options: Options, prepared: dict[str, Score]) -> dict[str, Score]:
        scores = {OURS: self._score(partial(_with_tilec, options))}
        if options.peers == "all":
            scores["PyTorch"] = self._score(partial(_with_pytorch, self._model, False))
            scores["torch.compile"] = self._score(partial(_with_pytorch, self._model, True))
        if options.peers != "none":
            copy = copy_peer(self._model.size_in_bytes).launchers
            assert callable(copy)
            scores[COPY] = Score(timing.medians({COPY: copy}, 15)[COPY])
        return scores

    def _score(self, decode: Callable[[], Decoded]) -> Score:
        """Near ties may fall either way, so each token is held to the f32 logits for the tokens before it."""
        try:
            seconds, tokens = decode()
        except Exception as error:
            return Score(failure=describe(error))
        reference = Sequence(self._model, PROMPT + tokens, CAPACITY, torch.float32)
        logits = reference.logits(CAPACITY - 1)[len(PROMPT) - 1 :]
        picked = logits.gather(1, reference.tokens[len(PROMPT) :, None]).flatten()
        shortfall = float(((logits.amax(1) - picked) / logits.std()).max())
        failure = (
            "" if shortfall <= TOLERANCE else f"wrong answer: a token is {shortfall:.3g} short of the best"
        )
        return Score(seconds, shortfall, failure)


def gate_and_up(shapes: Shapes) -> Race:
    """The kernel that reads half of a layer's weights, on its own."""
    x, gain = normal(1, shapes.width, dtype=torch.float32), normal(shapes.width)
    weight, y = normal(2, shapes.mlp_width, shapes.width) * shapes.width**-0.5, empty(1, shapes.mlp_width)

    def reference() -> torch.Tensor:
        gate, up = rms_norm(x, gain.shape, gain.float(), torch_llama.EPSILON) @ weight.float().mT
        return silu(gate) * up

    ours = Call("llama/llama", (x, gain, torch_llama.EPSILON, weight), {"y": y}, "kernel=project_gated")
    return Race(ours, [copy_peer(size_in_bytes(weight))], against(reference), size_in_bytes(weight))


_LEVEL = [Goal("PyTorch", 1), Goal("torch.compile", 1)]
ROWS = [
    Row(
        "llama/decode-1b",
        "tokens/s",
        [Goal(COPY, 0.82), *_LEVEL],
        partial(Decoding, LLAMA_1B),
        "llama",
        goals_on={"H200": [Goal(COPY, 0.72), *_LEVEL]},
    ),
    Row("llama/gate-and-up", "TB/s", [Goal(COPY)], partial(gate_and_up, LLAMA_1B), "llama"),
]
