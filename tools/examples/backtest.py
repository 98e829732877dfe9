"""Backtests a toy rule on a stored day of IEX TOPS quotes. It needs no engine.

    backtest.py STREAM DAY SYMBOL...        as in: backtest.py iex yesterday SPY QQQ

It holds one share while the mid price is below its mean over the last 20 quotes, and trades at
the next quote, across the spread.
"""

import sys

import numpy as np

import fanwire

WINDOW = 20


def main(stream: str, day: str, symbols: list[str]) -> None:
    quotes = fanwire.read(stream, symbols, day=day).iex("Quote")
    quotes = quotes[(quotes["bid"] > 0) & (quotes["ask"] > 0)]
    for symbol in symbols:
        own = quotes[quotes["symbol"] == symbol.encode()]
        twice_mid = own["bid"] + own["ask"]
        total = np.cumsum(np.append(0, twice_mid))
        cheap = twice_mid[WINDOW - 1:] * WINDOW < total[WINDOW:] - total[:-WINDOW]
        held = np.zeros(len(own), np.int64)
        held[WINDOW:-1] = cheap[:-2]  # It acts one quote later, and ends flat.
        bought = np.diff(held, prepend=0)
        profit = own["bid"][bought < 0].sum() - own["ask"][bought > 0].sum()
        print(f"{symbol}: {len(own)} quotes, {np.count_nonzero(bought)} trades, "
              f"profit {profit / fanwire.PRICE_SCALE:.4f}")


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    main(sys.argv[1], sys.argv[2], sys.argv[3:])
