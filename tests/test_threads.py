import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from threadpoolctl import threadpool_info, threadpool_limits

from lanes.discovery.search.blas import one_blas_thread
from lanes.utils.threads import cpu_threads, default_threads


@pytest.fixture(autouse=True)
def _three_by_default():
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    yield
    torch.set_num_threads(before)


def in_new_thread(function):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()


def test_a_thread_that_starts_meanwhile_gets_the_default():
    with cpu_threads(1):
        assert in_new_thread(torch.get_num_threads) == 3
        assert (default_threads(), torch.get_num_threads()) == (3, 1)
        with cpu_threads(2):
            assert (in_new_thread(torch.get_num_threads), torch.get_num_threads()) == (3, 2)
        assert (in_new_thread(torch.get_num_threads), torch.get_num_threads()) == (3, 1)
    assert torch.get_num_threads() == 3


def test_overlapping_uses_leave_every_thread_as_it_was():
    entered, left = threading.Event(), threading.Event()

    def outlast():
        with cpu_threads(2):
            entered.set()
            left.wait(30)
            inside = torch.get_num_threads()
        return inside, torch.get_num_threads()

    with ThreadPoolExecutor(1) as pool:
        with cpu_threads(1):
            other = pool.submit(outlast)
            entered.wait(30)
            assert torch.get_num_threads() == 1
        left.set()
        assert other.result() == (2, 3)
    assert (torch.get_num_threads(), in_new_thread(torch.get_num_threads)) == (3, 3)


def test_overlapping_searches_leave_blas_as_they_found_it():
    def counts():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    first, second = one_blas_thread(), one_blas_thread()
    with threadpool_limits(2, "blas"):
        if counts() != {2}:
            pytest.skip("this BLAS has no threads to set")
        first.__enter__()
        with second:
            first.__exit__(None, None, None)
            assert counts() == {1}
        assert counts() == {2}
