"""The fused engine on a CUDA GPU: one thread block trains one run."""
