"""ResNet-50 with the layers that torchvision gives it, which is then not needed."""

from torch import nn


def normalised(c, k, kernel, stride=1):
    return [nn.Conv2d(c, k, kernel, stride, kernel // 2, bias=False), nn.BatchNorm2d(k)]


class Bottleneck(nn.Module):
    def __init__(self, c, width, stride):
        super().__init__()
        self.branch = nn.Sequential(
            *(*normalised(c, width, 1), nn.ReLU()),
            *(*normalised(width, width, 3, stride), nn.ReLU()),
            *normalised(width, 4 * width, 1),
        )
        self.shortcut = nn.Sequential(
            *normalised(c, 4 * width, 1, stride) if c != 4 * width else ()
        )

    def forward(self, x):
        return (self.branch(x) + self.shortcut(x)).relu()


def resnet50():
    layers, c = [*normalised(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)], 64
    for width, blocks, stride in [(64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2)]:
        layers.append(Bottleneck(c, width, stride))
        c = 4 * width
        layers += [Bottleneck(c, width, 1) for _ in range(blocks - 1)]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(c, 1000))
