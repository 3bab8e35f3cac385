"""One estimate of the spot, the rates, the borrow and the dividends, and so of every forward."""
