"""Python processes that start at once, as they are forked from one that has loaded the libraries."""

import multiprocessing.forkserver
import os
import runpy
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["tests.federation.preloaded"])


class Forked:
    """The part of `subprocess.Popen` that tests use, for `python -m`, `python -c` or a script."""

    def __init__(self, command, log, *, cwd=".", env=None, preexec_fn=None):
        with chdir(Path(__file__).parents[2]):  # The server finds the tests' package in its working folder.
            multiprocessing.forkserver.ensure_running()
        self.args = command
        words = [str(word) for word in command[1:]]
        environment = dict(env or os.environ)
        self._process = _CONTEXT.Process(target=_run, args=(words, log, cwd, environment, preexec_fn))
        self._process.start()
        self.pid = self._process.pid
        self.kill = self._process.kill
        self.terminate = self._process.terminate

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.poll()


def _run(words, log, cwd, environment, prepare):
    if prepare:
        prepare()
    with log.open("ab") as file:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(file.fileno(), stream.fileno())
            stream.reconfigure(line_buffering=True)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    match words:
        case ["-m", module, *arguments]:
            sys.argv = [module, *arguments]
            runpy.run_module(module, run_name="__main__")
        case ["-c", code, *arguments]:
            sys.argv = ["-c", *arguments]
            exec(code, {})
        case [script, *_]:
            sys.argv = words
            runpy.run_path(script, run_name="__main__")
