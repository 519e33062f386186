"""Networks and the loop that trains them. This needs only torch, timm and NumPy, so it runs on a bare GPU host."""
