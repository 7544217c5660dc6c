"""Which of the user's TF_* variables a worker keeps.

TensorFlow reads over a hundred. Many turn sound cases into errors, as by capping its memory or by
giving an RNN's passes different algorithms, so all go that are not named here.
"""

import os

# These change numerics, as they would in the user's own programs.
SWITCHES = (
    *("TF_CUDNN_DETERMINISTIC", "TF_DETERMINISTIC_OPS", "TF_CUDNN_DISABLE_CONV_1X1_OPTIMIZATION"),
    *("TF_ENABLE_MAXPOOL_NANPROP", "TF_USE_CUDNN_BATCHNORM_SPATIAL_PERSISTENT"),
    *("TF_FP16_CONV_USE_FP32_COMPUTE", "TF_FP16_RNN_USE_FP32_COMPUTE"),
)
KEPT = (*SWITCHES, "TF_CUDNN_WORKSPACE_LIMIT_IN_MB")
LOGGING_AND_THREADS = ("TF_CPP_", "TF_NUM_")


def drop_harmful_variables() -> None:
    for name in [name for name in os.environ if name.startswith("TF_")]:
        if name not in KEPT and not name.startswith(LOGGING_AND_THREADS):
            del os.environ[name]


def check_switches() -> None:
    """TensorFlow reads each only when a case needs it, and aborts on what it cannot read."""
    for name in SWITCHES:
        if os.environ.get(name, "0").lower() not in ("0", "1", "false", "true"):
            raise RuntimeError(f"{name} is {os.environ[name]!r}; set it to 0 or 1, or unset it")
