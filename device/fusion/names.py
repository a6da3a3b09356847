"""The rules' names, which the command line needs before it imports anything heavy."""

from typing import Literal, get_args

VERIFICATION = (
    *("tree", "sprt"),
    *("product-lr", "complete-lr", "copula-lr", "quality-lr", "mcw-ds"),
    *("and", "or", "majority", "chair-varshney"),
    *("sum-minmax", "sum-zscore", "sum-mad", "svm"),
)
Method = Literal["identify-lr", "highest-rank", "borda", "rank-posterior", "hybrid"]
IDENTIFICATION: tuple[Method, ...] = get_args(Method)
