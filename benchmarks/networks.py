"""One training step of a real network, with random weights, for `capture` to record.

    cudnn-conformance capture -o NAME.txt -- python -m benchmarks.networks NAME

It needs torchvision, timm, transformers and diffusers, and downloads nothing.
"""

import argparse
from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn


class Workload(NamedTuple):
    build: Callable[[], nn.Module]
    shape: tuple[int, ...]
    autocast: torch.dtype | None = None
    channels_last: bool = False
    # Calls the model on a random tensor of that shape, or on tokens that it makes of one.
    call: Callable[[Any, Tensor], Any] = lambda model, x: model(x)


def torchvision(name: str, **options: Any) -> Callable[[], nn.Module]:
    return lambda: import_module("torchvision.models").get_model(name, **options)


def timm(name: str) -> Callable[[], nn.Module]:
    return lambda: import_module("timm").create_model(name)


def transformer(name: str, **options: Any) -> Callable[[], nn.Module]:
    def build() -> nn.Module:
        library = import_module("transformers")
        return getattr(library, f"{name}Model")(getattr(library, f"{name}Config")(**options))

    return build


def tokens(x: Tensor) -> Tensor:
    return (100 * x).long().abs()


def on_a_padded_batch(model: Any, x: Tensor) -> Any:
    lengths = torch.linspace(x.shape[1], x.shape[1] // 2, len(x), device=x.device)
    is_real = torch.arange(x.shape[1], device=x.device) < lengths[:, None]
    return model(tokens(x), attention_mask=is_real)


def transcribing(model: Any, x: Tensor) -> Any:
    return model(x, decoder_input_ids=tokens(x[:, 0, :448]))


def decoding(model: Any, x: Tensor) -> Any:
    """A prompt, and then three tokens one by one. As in serving, attention keeps no gradient."""
    with torch.no_grad():
        state = model(tokens(x), use_cache=True)
        for _ in range(3):
            state = model(tokens(x[:, :1]), past_key_values=state.past_key_values, use_cache=True)
    return state.last_hidden_state.requires_grad_()


def diffusion() -> nn.Module:
    """The U-Net of Stable Diffusion 1.5."""
    return import_module("diffusers").UNet2DConditionModel(cross_attention_dim=768)


def denoising(model: Any, x: Tensor) -> Any:
    return model(x, 500, torch.randn(len(x), 77, 768, device=x.device))


def hifigan() -> nn.Module:
    transformers = import_module("transformers")
    return transformers.SpeechT5HifiGan(transformers.SpeechT5HifiGanConfig())


def normalised(convolution: nn.Conv2d | nn.ConvTranspose2d) -> list[nn.Module]:
    return [convolution, nn.BatchNorm2d(convolution.out_channels), nn.ReLU()]


def dcgan() -> nn.Module:
    layers = normalised(nn.ConvTranspose2d(100, 512, 4))
    for width in (512, 256, 128):
        layers += normalised(nn.ConvTranspose2d(width, width // 2, 4, 2, 1))
    return nn.Sequential(*layers, nn.ConvTranspose2d(64, 3, 4, 2, 1))


class UNet(nn.Module):
    """One level, with those below it inside."""

    def __init__(self, inputs: int = 3, width: int = 64, below: int = 4) -> None:
        super().__init__()
        self.down = self.twice(inputs, width)
        self.inner = below and nn.Sequential(
            nn.MaxPool2d(2),
            UNet(width, 2 * width, below - 1),
            nn.ConvTranspose2d(2 * width, width, 2, 2),
        )
        self.up = self.twice(2 * width, width)

    @staticmethod
    def twice(inputs: int, width: int) -> nn.Module:
        convolutions = (nn.Conv2d(c, width, 3, padding=1) for c in (inputs, width))
        return nn.Sequential(*(layer for one in convolutions for layer in normalised(one)))

    def forward(self, x: Tensor) -> Tensor:
        x = self.down(x)
        return self.up(torch.cat([x, self.inner(x)], 1)) if isinstance(self.inner, nn.Module) else x


class DeepSpeech2(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.front = nn.Sequential(
            *normalised(nn.Conv2d(1, 32, (41, 11), (2, 2), (20, 5))),
            *normalised(nn.Conv2d(32, 32, (21, 11), (2, 1), (10, 5))),
        )
        self.lstm = nn.LSTM(32 * 41, 512, num_layers=3, bidirectional=True)

    def forward(self, x: Tensor) -> Tensor:
        x = self.front(x).flatten(1, 2).permute(2, 0, 1)
        lengths = torch.linspace(len(x), len(x) // 2, x.shape[1]).int()
        return self.lstm(nn.utils.rnn.pack_padded_sequence(x, lengths))[0].data


IMAGES, FP16, BF16 = (8, 3, 224, 224), torch.float16, torch.bfloat16
# The layers of these models are all alike, so one stands for the others.
LLAMA_3_8B = transformer("Llama", num_key_value_heads=8, num_hidden_layers=1)
WHISPER_SMALL = transformer(
    "Whisper",
    d_model=768,
    **dict.fromkeys(("encoder_layers", "decoder_layers"), 1),
    **dict.fromkeys(("encoder_attention_heads", "decoder_attention_heads"), 12),
)
WORKLOADS = {
    "resnet50": Workload(torchvision("resnet50"), IMAGES, FP16, channels_last=True),
    "mobilenetv3": Workload(torchvision("mobilenet_v3_large"), IMAGES, FP16, channels_last=True),
    "efficientnet": Workload(timm("efficientnet_b0"), IMAGES, BF16, channels_last=True),
    "convnext": Workload(timm("convnext_tiny"), IMAGES, BF16, channels_last=True),
    "inception": Workload(timm("inception_v3"), (4, 3, 299, 299)),
    "deeplabv3": Workload(
        torchvision("deeplabv3_resnet50", weights_backbone=None), (2, 3, 257, 257), FP16
    ),
    "unet": Workload(UNet, (2, 3, 128, 128), FP16),
    "r2plus1d": Workload(torchvision("r2plus1d_18"), (2, 3, 8, 112, 112), FP16, channels_last=True),
    "dcgan": Workload(dcgan, (64, 100, 1, 1)),
    "hifigan": Workload(hifigan, (4, 32, 80)),
    "whisper": Workload(WHISPER_SMALL, (2, 80, 3000), FP16, call=transcribing),
    "wav2vec2": Workload(transformer("Wav2Vec2", num_hidden_layers=1), (2, 16000), BF16),
    "deepspeech2": Workload(DeepSpeech2, (8, 1, 161, 200), FP16),
    "llama": Workload(LLAMA_3_8B, (1, 2048), BF16, call=lambda model, x: model(tokens(x))),
    "llama-decode": Workload(LLAMA_3_8B, (1, 510), BF16, call=decoding),
    "bert": Workload(
        transformer("Bert", num_hidden_layers=1), (4, 384), BF16, call=on_a_padded_batch
    ),
    "vit": Workload(timm("vit_base_patch16_224"), IMAGES, BF16),
    # A ViT-B/16 without a class token, so that 384 pixels make 576 tokens.
    "siglip": Workload(transformer("SiglipVision", image_size=384), (8, 3, 384, 384), BF16),
    "diffusion": Workload(diffusion, (1, 4, 64, 64), FP16, call=denoising),
}


def training_step(workload: Workload, device: str = "cuda") -> tuple[nn.Module, Callable[[], None]]:
    with torch.device(device):
        model, x = workload.build().train(), torch.randn(workload.shape)
    if workload.channels_last:
        layout: Any = torch.channels_last if x.ndim == 4 else torch.channels_last_3d
        model, x = model.to(memory_format=layout), x.to(memory_format=layout)  # type: ignore[call-overload]
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)

    def step() -> None:
        with torch.autocast(device, workload.autocast, enabled=workload.autocast is not None):
            y = workload.call(model, x)
        optimizer.zero_grad()
        (y if isinstance(y, Tensor) else next(iter(y.values()))).float().square().mean().backward()
        optimizer.step()

    return model, step


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=WORKLOADS)
    parser.add_argument("--channels-last", action="store_true")
    given = parser.parse_args()
    chosen = WORKLOADS[given.name]
    training_step(chosen._replace(channels_last=chosen.channels_last or given.channels_last))[1]()
    torch.cuda.synchronize()
