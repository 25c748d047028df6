"""Fills the arrays that NumPy and PyTorch hand out unfilled."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

tools: Any = None  # the helper sets it

_MOST_ITEMS = 10**8  # a larger array may rely on its pages never being touched
# By item size. Arithmetic on a signalling NaN warns, unlike that on a quiet one.
_SIGNALLING_NANS = {2: 0x7C01, 4: 0x7F800001, 8: 0x7FF0000000000001}


def install(setting: str) -> None:
    def watch_numpy(numpy: Any) -> None:
        for name in ("empty", "empty_like"):
            tools.replace(numpy, name, _filling(getattr(numpy, name), _fill_array, setting))

    def watch_torch(torch: Any) -> None:
        for name in ("empty", "empty_like"):
            tools.replace(torch, name, _filling(getattr(torch, name), _fill_tensor, setting))
        torch.Tensor.new_empty = _filling(torch.Tensor.new_empty, _fill_tensor, setting)

    tools.when_imported("numpy", watch_numpy)
    tools.when_imported("torch", watch_torch)


def _filling(make: Any, fill: Callable[[Any, str], None], setting: str) -> Callable[..., Any]:
    sites = tools.shared("sites")

    def call(*arguments: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        made, split = make(*arguments, **keywords), tools.split_of("empty_arrays")
        frame = sys._getframe(1)
        how = (split.setting_at(frame, setting) or "zeros") if split else setting
        if how != "idle" and sites.own_caller(frame):
            tools.aside(fill, made, how)
            if split:
                split.report(frame, str)
        return made

    return call


def _fill_array(array: Any, how: str) -> None:
    numpy: Any = sys.modules["numpy"]
    if type(array) is not numpy.ndarray or array.size > _MOST_ITEMS:
        return
    kind, size = array.dtype.kind, array.itemsize
    if kind not in "biufc":
        return
    if how == "zeros" or kind == "b":
        array.fill(how != "zeros")
    elif kind in "iu":
        array.fill(numpy.iinfo(array.dtype).max)
    elif how == "huge":
        array.fill(numpy.finfo(array.dtype).max)
    elif kind == "f" and size in _SIGNALLING_NANS and array.dtype.isnative:
        array.view(f"u{size}").fill(_SIGNALLING_NANS[size])
    else:
        array.fill(numpy.nan)


def _fill_tensor(tensor: Any, how: str) -> None:
    torch: Any = sys.modules["torch"]
    is_plain = type(tensor) is torch.Tensor and tensor.layout == torch.strided
    if not (is_plain and tensor.is_floating_point()) or tensor.numel() > _MOST_ITEMS:
        return
    values = {"zeros": 0.0, "huge": torch.finfo(tensor.dtype).max, "nan": float("nan")}
    tensor.data.fill_(values[how])
