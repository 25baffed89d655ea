import numba.core.caching

from occbench.detectors._numerics.jit import compiled


def test_a_loop_compiles_where_no_cache_can_be_written(monkeypatch):
    def read_only(*_, **__):
        raise PermissionError

    # This is how numba tries a folder. Permissions would not stop a test that runs as root.
    monkeypatch.setattr(numba.core.caching.tempfile, "TemporaryFile", read_only)
    loop = compiled(lambda x: x + 1)
    assert loop(2) == 3
    assert loop.stats.cache_path is None
