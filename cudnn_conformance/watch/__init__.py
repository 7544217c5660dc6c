"""`watch`: checking cuDNN's results in a running PyTorch program.

`site/` and `inside/` run in the program's own processes, which have only PyTorch and NumPy.
"""

SETTINGS_VARIABLE = "CUDNN_CONFORMANCE_WATCH"
