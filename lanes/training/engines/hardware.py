"""What this machine has to train on."""

import psutil
import torch

_working: set[str] = {"cpu"}


def available_cores() -> int:
    process = psutil.Process()
    return len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else psutil.cpu_count() or 1


def is_present(device: str) -> bool:
    if device == "cuda":
        return torch.cuda.is_available()
    return device == "cpu" or torch.backends.mps.is_available()


def device_obstacle(device: str) -> str | None:
    """Why PyTorch cannot compute on this device, and the remedy. The first call starts the device."""
    if device in _working:
        return None
    if not is_present(device):
        if device == "mps":
            return "it needs a Mac with Apple silicon"
        if torch.backends.cuda.is_built():
            return "PyTorch finds no GPU; check the driver with nvidia-smi, and CUDA_VISIBLE_DEVICES"
        return f"this PyTorch ({torch.__version__}) was built without CUDA; install a CUDA build"
    try:  # PyTorch also finds cards that it has no code for
        _add_on(device)
    except RuntimeError as error:
        cause = str(error).partition("\n")[0]
        remedy = (
            "free some of its memory"
            if "out of memory" in cause
            else "install a build that supports this GPU"
        )
        return f"PyTorch {torch.__version__} cannot compute on it ({cause}); {remedy}"
    _working.add(device)
    return None


def _add_on(device: str) -> None:
    (torch.ones(2, device=device) + 1).cpu()


def card_name() -> str | None:
    """That of the CUDA card, if there is one that works."""
    return None if device_obstacle("cuda") else torch.cuda.get_device_name()
