"""When two scores are equal, and how much a lossy mode or variant may lose."""

from typing import Annotated, Self

from pydantic import Field, NonNegativeFloat, PositiveInt, model_validator

from recqual.core.config.toml_files import Strict


class Parity(Strict):
    """Two scores are equal if they differ by at most atol + rtol × the reference."""

    rtol: NonNegativeFloat = 1e-3
    atol: NonNegativeFloat = 1e-7
    # How many small requests each mode gets in one process, so that state which builds up shows.
    requests: PositiveInt = 5000
    seconds: NonNegativeFloat = 45  # for those, for edge records, and for large batches, each

    def of(self, output: str) -> "Parity":
        return self


class ParityByOutput(Parity):
    """A large output must not loosen the tolerance of a small one beside it."""

    atols: dict[str, float]

    def of(self, output: str) -> Parity:
        return Parity(rtol=self.rtol, atol=self.atols.get(output, self.atol))


class Accept(Strict):
    """What must hold in place of equal scores."""

    rtol: Annotated[float, Field(ge=0, lt=1, strict=True)] | None = None  # 0.02 is 2%
    atol: Annotated[float, Field(ge=0, strict=True)] | None = None
    # On average, this share of a request's `top_k` records are among the reference's.
    top_k: PositiveInt | None = None
    agreement: Annotated[float, Field(gt=0, lt=1)] | None = None
    auc_loss: Annotated[float, Field(ge=0, lt=0.5)] | None = None

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if (self.top_k is None) != (self.agreement is None):
            raise ValueError("give `top_k` and `agreement` together, such as 10 and 0.95.")
        if not (self.has_tolerance or self.top_k or self.auc_loss is not None):
            raise ValueError("it would accept any scores. Give `rtol`, `top_k` or `auc_loss`.")
        return self

    @property
    def has_tolerance(self) -> bool:
        return self.rtol is not None or self.atol is not None

    def tolerance(self, usual: Parity) -> Parity:
        if not self.has_tolerance:
            return ANY_FINITE
        if self.atol is None:
            return usual.model_copy(update={"rtol": self.rtol})
        return Parity(rtol=self.rtol or 0, atol=self.atol)


SAME_BITS, ANY_FINITE = Parity(rtol=0, atol=0), Parity(rtol=0, atol=1e300)
