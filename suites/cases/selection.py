from .tiers import Short

# Real layers, at a batch that keeps most engines busy for longer than their launch takes.
cases = Short(
    """
    conv-n16-c64-k64-in28x28-kernel3x3-pad1x1
    conv-n16-c3-k64-in64x64-kernel7x7-stride2x2-pad3x3
    conv-n16-c256-k64-in14x14-kernel1x1
    conv-n16-c256-k256-in14x14-kernel3x3-stride2x2-pad1x1
    conv-n16-c96-k96-in14x14-kernel3x3-pad1x1-groups96
    convtranspose-n16-c128-k64-in8x8-kernel4x4-stride2x2-pad1x1
    """,
    smoke=1,
)
