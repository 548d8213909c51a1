"""A GPU for machines that have none: tensors that say they are on cuda:0, and are computed on the CPU.

torch's own CUDA autocast lists, optimizers and gradient formulas apply to them. What a GPU refuses is refused here,
and what makes the host wait for a GPU is counted. It shows nothing of NCCL, CUDA graphs, compiled code or speed.

    tensor.py      the tensors, and how an operator runs on them
    rules.py       what a GPU refuses
    syncs.py       what makes the host wait
    kernels.py     the operators that would ask the driver: factories, attention and RNNs
    backward.py    the backward pass, for the same reason
    installing.py  changes torch to use all this. That cannot be undone, so it takes a process of its own
"""
