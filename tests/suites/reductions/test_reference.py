"""The check must fail outputs that are wrong, however slightly."""

import pytest


@pytest.fixture
def reference(torch):
    from benchctl_suites.reductions import reference

    return reference


@pytest.fixture(params=["bfloat16", "float16"])
def pair(torch, reference, request):
    x = torch.randn(2, 8, 2, 3, 3, generator=torch.Generator().manual_seed(0))
    x = x.to(getattr(torch, request.param))
    return x, reference.formula(x.double()).to(x.dtype, memory_format=torch.channels_last_3d)


@pytest.mark.parametrize("part_elements", [2**25, 1])
def test_one_unit_passes_and_two_do_not(torch, reference, pair, monkeypatch, part_elements):
    monkeypatch.setattr(reference, "_PART_ELEMENTS", part_elements)
    x, y = pair
    y.view(torch.int16)[-1, -1, -1, -1, -1] += 1
    reference.check(x, y)
    y.view(torch.int16)[-1, -1, -1, -1, -1] += 1
    with pytest.raises(AssertionError, match="1 of 288 elements"):
        reference.check(x, y)


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda y: -y, "288 of 288"),
        (lambda y: y * float("nan"), "288 of 288"),
        (lambda y: y.contiguous(), "not channels-last"),
        (lambda y: y.float(), "is torch.float32"),
        (lambda y: y[:1], r"\(1, 8, 2, 3, 3\), not"),
    ],
)
def test_a_wrong_output_fails(reference, pair, spoil, complaint):
    x, y = pair
    with pytest.raises(AssertionError, match=complaint):
        reference.check(x, spoil(y))


def test_the_eager_baseline_is_right(reference, pair):
    reference.check(pair[0], reference.eager(pair[0]))
