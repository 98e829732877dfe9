"""Figures as people read them."""

KIB = 1 << 10
MIB = 1 << 20


def digits(value: float) -> str:
    """Three significant digits, or a whole number."""
    decimals = 0 if abs(value) >= 99.95 else 1 if abs(value) >= 9.995 else 2
    return f"{value:,.{decimals}f}"


def show_ns(value: float) -> str:
    if value >= 1e6:
        return f"{digits(value / 1e6)} ms"
    return f"{digits(value / 1e3)} µs" if value >= 1e4 else f"{value:,.0f} ns"


def show_rate(value: float) -> str:
    return f"{digits(value / 1e6)} M/s" if value >= 1e5 else f"{digits(value / 1e3)} k/s"


def show_bytes(value: float) -> str:
    if value >= MIB:
        return f"{digits(value / MIB)} MiB"
    return f"{digits(value / KIB)} KiB" if value >= KIB else f"{value:.0f} B"
