"""The device: precision, compiling, CUDA graphs and copies to the host. Training and inference share these."""
