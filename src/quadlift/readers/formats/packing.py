"""The CF attributes that say how stored numbers stand for values, whichever format holds them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Packing:
    """xarray knows neither valid ranges nor NetCDF's default fill values, and h5py none of this."""

    stored: np.dtype
    scale: Any = None
    offset: Any = None
    missing: tuple[Any, ...] = ()
    limits: tuple[Any, Any] = (None, None)

    @classmethod
    def of(cls, dtype: np.dtype, attributes: Mapping[str, Any], default_fill: Any = None) -> "Packing":
        """`default_fill` marks cells that were never written, unless the attributes name another value."""

        def numbers(key: str, default: Any = None) -> list[Any]:
            values = np.ravel(attributes.get(key, default))
            return list(values) if values.dtype.kind in "iuf" else []

        if dtype.kind not in "iuf":
            return cls(dtype)
        is_unsigned = dtype.kind == "i" and "true" in str(attributes.get("_Unsigned")).lower()
        stored = np.dtype(dtype.str.replace("i", "u")) if is_unsigned else dtype

        def as_stored(value: Any) -> Any:
            # A double among the attributes of singles, or a signed number among those of unsigned ones.
            is_cast = value is not None and (dtype.kind == "f" or (is_unsigned and value.dtype.kind == "i"))
            with np.errstate(over="ignore"):
                return value.astype(stored) if is_cast else value

        scale, offset, low, high = (
            next(iter(numbers(key)), None) for key in ("scale_factor", "add_offset", "valid_min", "valid_max")
        )
        low, high = limits if len(limits := numbers("valid_range")) == 2 else (low, high)
        missing = [v for v in numbers("_FillValue", default_fill) + numbers("missing_value") if v == v]
        return cls(stored, scale, offset, tuple(map(as_stored, missing)), (as_stored(low), as_stored(high)))

    @property
    def dtype(self) -> np.dtype:
        if self.scale is not None or self.offset is not None:
            return np.dtype(float)
        can_miss = self.missing or any(limit is not None for limit in self.limits)
        return np.result_type(self.stored, np.float32) if can_miss else self.stored

    def unpack(self, block: np.ndarray) -> np.ndarray:
        raw = block.astype(self.stored, copy=False)
        values = raw.astype(self.dtype, copy=False)
        values = values if self.scale is None else values * float(self.scale)
        values = values if self.offset is None else values + float(self.offset)
        invalid = [raw == value for value in self.missing]
        for limit, is_beyond in zip(self.limits, (np.less, np.greater), strict=True):
            if limit is not None:  # for packed whole numbers, a limit with a point is in real units
                invalid.append(is_beyond(values if limit.dtype.kind == "f" != raw.dtype.kind else raw, limit))
        return np.where(gaps, np.nan, values) if (gaps := np.any(invalid, axis=0)).any() else values
