"""Networks, losses, face finding and the shipped weights. Tensors in, tensors out; no Ray, no S3."""
