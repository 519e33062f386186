"""What a device can compute."""

import torch


def has_bf16(device: torch.device) -> bool:
    """Whether the hardware computes it. Where torch only emulates it, it is slower than full precision."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    capabilities = torch.cpu.get_capabilities()
    return bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))
