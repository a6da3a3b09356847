"""A policy: each matcher's densities, and a rule for each of several false-accept rates. Plain JSON."""

from __future__ import annotations

from typing import Literal

import numpy as np
from pydantic import AliasChoices, Field, ValidationError, model_validator

from device.errors import DoorvaultError
from device.fusion.comparisons import Comparisons
from device.fusion.density import Matcher, Model
from device.fusion.operating_point import DecisionRule, OperatingPoint
from device.fusion.ranking import Ranking
from device.fusion.rows import Counts, Flags, Rows
from device.fusion.rules import MOST_MATCHERS

LIMIT_MB = 1


class Policy(Model):
    """Each matcher's score densities and a list of operating points, as stored in a policy file."""

    format: Literal[1, 2]
    """A policy of format 1 has only trees."""
    rule: str = Field(default="tree", max_length=40)
    fitted_on: str = Field(max_length=1000)
    matchers: dict[str, Matcher] = Field(max_length=MOST_MATCHERS)
    operating_points: list[OperatingPoint] = Field(
        min_length=1,
        max_length=64,
        validation_alias=AliasChoices("ladder", "operating_points"),
        serialization_alias="ladder",
    )
    ranking: Ranking | None = None
    """For identification: only a search's first candidate can be accepted."""

    @model_validator(mode="after")
    def _check(self) -> Policy:
        asked = {name for point in self.operating_points for name in point.names}
        if unknown := asked.union(self.ranking.posteriors if self.ranking else ()) - set(self.matchers):
            raise ValueError(f"a rule asks for {min(unknown)[:40]!r}, which has no densities")
        return self

    @classmethod
    def parse(cls, text: str | bytes) -> Policy:
        if len(text) > LIMIT_MB << 20:
            raise DoorvaultError(f"the policy is too large; the limit is {LIMIT_MB} MB")
        try:
            return cls.model_validate_json(text.removeprefix(b"\xef\xbb\xbf") if isinstance(text, bytes) else text)
        except ValidationError as error:
            first = error.errors(include_url=False, include_input=False)[0]
            place = ".".join(str(step)[:40] for step in first["loc"][:6]) or "its top"
            raise DoorvaultError(f"the policy is not valid at {place}: {first['msg'][:200]}") from None

    def dump(self) -> str:
        return self.model_dump_json(exclude_defaults=True, by_alias=True) + "\n"

    @property
    def reach(self) -> float:
        """The lowest false-accept rate that the policy's own rule reaches, not counting trees added for lower rates."""
        parallel = [point for point in self.operating_points if point.fusion]
        return min(point.far for point in parallel or self.operating_points)

    def operating_point(self, far: float) -> OperatingPoint | None:
        """The most lenient operating point that meets the rate, if there is one."""
        meeting = [point for point in self.operating_points if point.far <= far]
        return max(meeting, key=lambda point: point.far, default=None)

    def decision_rule(self, far: float) -> DecisionRule | None:
        point = self.operating_point(far)
        return DecisionRule(point, self.matchers) if point else None

    def columns(self, point: OperatingPoint) -> list[str]:
        """The names of the score columns that `decide` needs."""
        return list(dict.fromkeys([*point.columns, *(self.ranking.posteriors if self.ranking else ())]))

    def decide(self, point: OperatingPoint, table: Comparisons) -> tuple[Flags, Counts]:
        """Which rows are accepted, and how many matchers each asked."""
        with np.errstate(all="ignore"):  # Whatever overflows ends as NaN, which is refused.
            rows = Rows.of(self.matchers, {name: table.columns[name] for name in self.columns(point)})
            accepted, fused = point.decide(rows)
            first = self.ranking.rank(rows, table.searches()) == 1 if self.ranking else True
        return accepted & first, fused.asked
