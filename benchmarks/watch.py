"""What `watch` costs a training, and whether it raises a false alarm in one.

    python -m benchmarks.watch [NAME...]

Each network trains twice side by side, plain and watched, and the two take turns. It needs
torchvision and transformers, and exits with 1 if `watch` finds a bad call.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import COMMAND

TURNS, STEPS = 20, 10
NAMES = ("resnet50-bf16", "resnet50-fp16", "vit-bf16", "vit-fp16", "llama-bf16")
BATCHES = {"resnet50": 256, "vit": 128, "llama": 4}  # or as a name ends, as in vit-bf16-32
PIXELS, TOKENS = 224, 2048
CLASSES, WORDS = 1000, 8192


def training(name: str) -> Callable[[], None]:
    """On a task that it can learn, so that weights and gradients change as in a real one."""
    import torch
    from torch.nn import functional as F

    from .networks import torchvision, transformer

    network, type_name, *batch = name.split("-")
    count = int(batch[0]) if batch else BATCHES[network]
    dtype = {"bf16": torch.bfloat16, "fp16": torch.float16}[type_name]
    sizes = {"hidden_size": 2048, "intermediate_size": 8192, "num_hidden_layers": 4}
    builders = {
        "resnet50": torchvision("resnet50"),
        "vit": torchvision("vit_b_16"),
        "llama": transformer("Llama", **sizes, num_key_value_heads=8, vocab_size=WORDS),
    }
    torch.manual_seed(0)
    with torch.device("cuda"):
        model: Any = builders[network]().train().to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        looks = torch.randn(CLASSES, 3, 7, 7)
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-4, fused=True)
    # So high that the first steps overflow.
    scaler = torch.GradScaler(init_scale=2**24, enabled=type_name == "fp16")

    def loss_on_images() -> Any:
        labels = torch.randint(CLASSES, (count,), device="cuda")
        x = F.interpolate(looks[labels], PIXELS, mode="bilinear")
        x += torch.randn_like(x) / 4
        x[..., :48, :] = -2  # a border, as letterboxed photographs have
        return F.cross_entropy(model(x.to(memory_format=torch.channels_last)), labels)

    def loss_on_text() -> Any:
        text = torch.randint(WORDS, (count, 64), device="cuda").repeat(1, TOKENS // 64)
        text[0, TOKENS // 2 :] = 0  # padding
        logits = model(text).last_hidden_state @ model.embed_tokens.weight.T
        return F.cross_entropy(logits[:, :-1].flatten(0, 1), text[:, 1:].flatten())

    def step() -> None:
        with torch.autocast("cuda", dtype):
            loss = loss_on_text() if network == "llama" else loss_on_images()
        optimizer.zero_grad()
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()

    return step


def take_turns(name: str) -> None:
    """Print the time of some steps for each line that is read."""
    import torch

    step = training(name)
    print(0, flush=True)
    for _ in sys.stdin:
        began = time.perf_counter()
        for _ in range(STEPS):
            step()
        torch.cuda.synchronize()
        print(time.perf_counter() - began, flush=True)


def started(name: str, folder: Path) -> list[Any]:
    program = [sys.executable, "-m", "benchmarks.watch", "--turns", name]
    commands = (program, [*COMMAND, "watch", "-o", str(folder / name), "--", *program])
    pipe = subprocess.PIPE
    return [subprocess.Popen(own, stdin=pipe, stdout=pipe, bufsize=0) for own in commands]


def measure(name: str, pair: list[Any]) -> None:
    plain, watched = seconds = list[float](), list[float]()
    for _ in range(TURNS):
        for process, times in zip(pair, seconds, strict=True):
            process.stdin.write(b"\n")
            times.append(float(process.stdout.readline()))
    usual, slowed = (1000 * sum(times[1:]) / (STEPS * (TURNS - 1)) for times in seconds)
    print(
        f"{name}: {usual:.1f} ms a step, and {slowed:.1f} ms watched ({slowed / usual - 1:+.1%}); "
        f"the first {STEPS} steps take {watched[0] - plain[0]:.1f} s more",
        flush=True,
    )
    for process in pair:
        process.communicate()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=NAMES, metavar="NAME", help=", ".join(NAMES))
    parser.add_argument("--turns", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.turns:
        take_turns(given.names[0])
        sys.exit()
    with tempfile.TemporaryDirectory() as scratch:
        pairs = {name: started(name, Path(scratch)) for name in given.names}
        for process in (process for pair in pairs.values() for process in pair):
            process.stdout.readline()  # all have loaded, so that none disturbs a timing
        for name, pair in pairs.items():
            measure(name, pair)
        summaries = (json.loads(Path(scratch, n, "watch.json").read_bytes()) for n in pairs)
        sys.exit(any(summary["bad_calls"] for summary in summaries))
