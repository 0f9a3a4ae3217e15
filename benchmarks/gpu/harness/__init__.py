"""The GPU benchmark. Building it needs only Python; running it needs PyTorch."""
