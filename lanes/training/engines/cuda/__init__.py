"""The fused engine on a CUDA card: one thread block trains one run."""
