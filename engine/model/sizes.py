"""Shows an amount of memory or of disk space as the definitions write it."""

_UNITS = ("KB", "MB", "GB", "TB")


def format_size(size: int) -> str:
    """Give three digits at most, as in "512MB" or "1.5GB". A KB is 1,000 bytes."""
    amount = float(size)
    unit = "B"
    for larger in _UNITS:
        if amount < 999.5:
            break
        amount /= 1000
        unit = larger
    return f"{amount:.3g}{unit}"
