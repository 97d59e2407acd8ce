"""A graph under "auto" runs on one device as a whole."""

import numpy as np

import tack


def test_a_graph_is_copied_once_and_falls_back_as_a_whole(installed, monkeypatch):
    @tack.graph
    def normalize(x, scale):
        x -= x.min()
        return x / x.max() * scale

    installed(target={"dtypes": ("bool", "i32", "u32", "i64", "u64", "f32")})
    monkeypatch.setenv("TACK_FORCE_GPU", "1")
    tack.set_default_device("auto")
    for scale, device in ((2.0, "acme:0"), (np.float64(2), "cpu:0")):
        x = np.float32([3, 5, 7])
        with tack.profile() as profile:
            assert normalize(x, scale).tolist() == [0, 1, 2] and x.tolist() == [0, 2, 4]
        assert device in str(profile) and ("cpu:0" in str(profile)) == (device == "cpu:0")
