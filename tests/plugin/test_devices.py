"""Naming devices, and the default one."""

import concurrent.futures
import pickle

import pytest

import tack


def test_a_name_and_options_give_one_object(install):
    install("acme")
    second, grid = tack.device("acme:1"), tack.device("acme:1", grid=True)
    assert tack.device("acme") is tack.device("acme:0") is not second
    assert (second.type, second.index, repr(grid)) == ("acme", 1, "tack.device('acme:1', grid=True)")
    assert tack.device(second) is second is not grid
    assert pickle.loads(pickle.dumps(grid)) is grid is tack.device(second, grid=True)


@pytest.mark.parametrize(
    ("name", "options", "error", "text"),
    [
        ("acme:2", {}, RuntimeError, r"no device.*acme:0, acme:1"),
        ("acme:-1", {}, ValueError, "acme:-1"),
        ("", {}, ValueError, "name"),
        (0, {}, TypeError, "name"),
        ("acme", {"colour": 1}, TypeError, "colour"),
    ],
)
def test_refusals(install, name, options, error, text):
    install("acme")
    with pytest.raises(error, match=text):
        tack.device(name, **options)


@pytest.mark.quick
def test_the_order_of_preference(install, monkeypatch):
    def default():
        tack.set_default_device(None)
        return str(tack.get_default_device())

    install("interpreter")
    install("acme", "COUNT = 0")
    with pytest.raises(RuntimeError, match=r"(?s)install tack-backend-cpu.*'acme' is unavailable"):
        default()
    install("zeta")
    assert default() == "zeta:0"
    install("cpu")
    assert default() == "cpu:0"
    monkeypatch.setenv("TACK_DEVICE", "interpreter:1")
    assert default() == "interpreter:1"
    monkeypatch.setenv("TACK_DEVICE", "acme")
    with pytest.raises(RuntimeError, match="no device"):
        default()


def test_with_blocks_nest_and_belong_to_their_thread(install):
    install("acme")
    install("other")
    tack.set_default_device("other:1")
    with concurrent.futures.ThreadPoolExecutor(1) as pool, tack.device("acme:0") as outer:
        with pytest.raises(KeyError), tack.device("acme:1") as inner:
            assert tack.get_default_device() is inner
            assert pool.submit(tack.get_default_device).result() is tack.device("other:1")
            raise KeyError
        tack.set_default_device("other:0")
        assert tack.get_default_device() is outer
    assert tack.get_default_device() is tack.device("other:0")


def test_sync_waits_for_every_opened_device(install):
    install("acme")
    waited = []
    for device in tack.devices():
        device.synchronize = lambda device=device: waited.append(device.index)
    tack.sync()
    assert waited == [0, 1]


def test_a_target_is_not_taken_for_a_missing_backend():
    with pytest.raises(ValueError, match="names a target"):
        tack.device("cuda/sm_90")
