"""Keeps JSON shallow enough for everything that later walks it by recursion."""

import re
from itertools import accumulate

from benchctl.common.limits import NESTING

STRING = r'"[^"\\\n]*+(?:\\.[^"\\\n]*+)*+"'
_NOT_A_BRACKET = re.compile(rf'(?:{STRING}|[^"\[\]{{}}]++)++')
_STEPS = {"[": 1, "{": 1, "]": -1, "}": -1}


class TooDeep(ValueError):
    def __init__(self) -> None:
        super().__init__(f"its JSON is nested deeper than the limit of {NESTING} levels")


def check_nesting(valid_json: str) -> None:
    # Counting is quick, and JSON with few brackets cannot be deep.
    if valid_json.count("[") + valid_json.count("{") > NESTING:
        brackets = _NOT_A_BRACKET.sub("", valid_json)
        if max(accumulate(map(_STEPS.__getitem__, brackets)), default=0) > NESTING:
            raise TooDeep
