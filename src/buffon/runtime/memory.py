"""Refuses requests that this machine cannot hold, before any work is done."""

_SURELY_FITS = 2**30  # bytes


def require_memory(size: float, what: str, remedy: str) -> None:
    if size > _SURELY_FITS:
        import psutil

        total = psutil.virtual_memory().total
        if size > total:
            raise MemoryError(
                f"{what} would take {size / 1e9:,.1f} GB; this machine has {total / 1e9:.1f} GB. {remedy}"
            )
