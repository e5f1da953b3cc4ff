"""Draw the four-case figures. Run from the repository's root."""

from fastreg.plot import four_cases

four_cases(log_steps=True).savefig("docs/figures/four-cases.png", dpi=90)
four_cases().savefig("docs/figures/four-cases-linear.png", dpi=90)
