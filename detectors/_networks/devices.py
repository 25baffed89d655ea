"""Where PyTorch's work runs."""


def check_device(device: str) -> None:
    """Refuse a device that this machine does not have."""
    if device == "cpu":
        return
    kind, _, index = str(device).partition(":")
    if kind != "cuda" or not (index or "0").isdigit():
        raise ValueError(f"device must be cpu, cuda or cuda:N, not {device!r}")

    import torch

    if int(index or 0) >= (found := torch.cuda.device_count()):
        raise ValueError(
            f"device {device} is not available: PyTorch {torch.__version__} finds {found} GPUs"
        )
