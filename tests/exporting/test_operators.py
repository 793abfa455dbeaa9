import numpy as np
import pytest
from handmade import layout_of, model_of
from scipy.io import loadmat

import quadlift as ql


@pytest.mark.parametrize("suffix", [".npz", ".mat"])
@pytest.mark.parametrize(("m", "p"), [(0, 0), (2, 0), (0, 1), (2, 3)])
def test_the_stated_equation_gives_the_models_rate(m, p, suffix, tmp_path):
    random = np.random.default_rng(m + p)
    tensor = 0.1 * random.normal(size=(2, 3 + m + p, 3 + m + p))

    def rate(z, drive):
        v = np.concatenate([[1], z, drive])
        return tensor @ v @ v

    layout = layout_of(inputs=["flow rate", "é"][:m], parameters=["a", "b", "c"][:p])
    path, reference = tmp_path / f"operators{suffix}", random.normal(size=p)
    ql.export(model_of(rate, like=layout, span=0.1, time_unit=1e-3), path, reference)
    saved = dict(np.load(path)) if suffix == ".npz" else loadmat(path, squeeze_me=True)

    z, u, parameters = (random.normal(size=n) for n in (2, m, p))
    vectors = {"z": z, "u": u, "q": parameters - saved.get("parameters", 0)}
    total = saved["b"].copy()
    for term in str(saved["equation"]).removeprefix("dz/dt = ").split(", where")[0].split(" + "):
        if term != "b":
            matrix, factors = term.split("*")
            parts = [vectors[name] for name in factors.removeprefix("kron").strip("()").split(",")]
            total += saved[matrix].reshape(2, -1) @ (np.kron(*parts) if len(parts) == 2 else parts[0])
    np.testing.assert_allclose(total, 1e3 * rate(z, np.append(u, parameters)))
    assert tuple(saved.get("input_names", ())) == layout.input_names
