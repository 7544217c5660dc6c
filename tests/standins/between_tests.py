"""Loaded with -p: says which case each worker has begun, as pytest ends a test."""

import os

from cudnn_conformance.plugin.session import SESSION

os.sched_getaffinity = lambda pid: {0, 1}


def pytest_runtest_teardown(item):
    for worker in item.config.stash[SESSION].pool.workers.values():
        print("\nbegun:", worker.begun and worker.begun.case.id)
