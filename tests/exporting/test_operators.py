import numpy as np
import pytest
from handmade import layout_of, model_of
from scipy.io import loadmat
from untrained import with_convolutions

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


@pytest.mark.parametrize("suffix", [".npz", ".mat"])
def test_the_stated_encoder_and_decoder_are_the_models(case, suffix, tmp_path):
    ql.export(case.model, path := tmp_path / f"model{suffix}")
    saved = dict(np.load(path)) if suffix == ".npz" else loadmat(path)

    def run(part, **vectors):
        code = saved[part].item()
        if suffix == ".mat":  # as MATLAB would, on columns
            code = code.replace("*", "@").replace(".@", "*")
            vectors = {name: values[:, None] for name, values in vectors.items()}
        exec(code, {"tanh": np.tanh, "sin": np.sin, "cos": np.cos} | saved, vectors)
        return vectors

    np.testing.assert_allclose(
        run("encoder", x=case.x, u=case.past_u, p=case.p)["z"].ravel(), case.z, atol=1e-11
    )
    np.testing.assert_allclose(run("decoder", z=case.z, u=case.u, p=case.p)["y"].ravel(), case.y, atol=1e-11)


def test_the_operators_of_any_model_are_exported(tmp_path):
    result = ql.export(with_convolutions(model_of(like=layout_of((80,)))), tmp_path / "model.npz")
    assert "operators alone" in str(result) and "convolutional" in str(result)
    np.testing.assert_allclose(np.load(result.path)["A"], [[-0.1, -1], [1, -0.1]])
