import marshal
from decimal import Decimal
from http import HTTPStatus

import numpy as np
import pytest

from benchctl.common.errors import UsageError
from benchctl.worker.plain import plain


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (np.float64(0.5), 0.5),
        (np.longdouble(0.5), 0.5),
        (np.uint8(3), 3),
        (np.str_("a"), "a"),
        (np.array(2.0), 2.0),
        (np.array([[1, np.nan]]), [[1.0, None]]),
        (Decimal("0.25"), 0.25),
        (HTTPStatus.OK, 200),
        ({1: (True, -np.inf)}, {"1": [True, None]}),
        pytest.param(10**5000, None, id="beyond any float"),
    ],
)
def test_values_become_built_in_types(value, expected):
    assert repr(marshal.loads(marshal.dumps(plain(value)))) == repr(expected)


@pytest.mark.parametrize("value", [b"bytes", {1, 2}, 1j, object()])
def test_what_json_cannot_hold_is_refused(value):
    with pytest.raises(UsageError, match="must be a JSON value"):
        plain({"metric": value})


@pytest.mark.parametrize(
    "bulk",
    [np.broadcast_to(0, (10**6, 10**6)), [[0] * 1000] * 1000, "x" * 10**6],
    ids=["array", "nested lists", "text"],
)
def test_a_whole_output_is_refused_as_a_metric(bulk):
    with pytest.raises(UsageError, match="summarise"):
        plain({"output": bulk})
