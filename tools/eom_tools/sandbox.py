"""Run untrusted Python under bubblewrap: one process, with no network, user files or writable folder."""

import errno
import os
import platform
import selectors
import shlex
import shutil
import site
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from importlib.metadata import distribution
from pathlib import Path

from langchain_core.tools import BaseTool, tool

MAX_SOURCE_BYTES = 16 * 2**20

_STARTED = b"+"
# Hard limits cannot be raised again without a capability, and the sandbox has none.
_BOOTSTRAP = f"""
import os, resource, runpy, sys
memory = int(sys.argv.pop())
for limit, value in (resource.RLIMIT_AS, memory), (resource.RLIMIT_NOFILE, 64), (resource.RLIMIT_CORE, 0):
    resource.setrlimit(limit, (value, value))
os.write(1, {_STARTED!r})
runpy.run_path("main.py", run_name="__main__")
"""
_ISOLATION = shlex.split(
    "--unshare-all --unshare-user --uid 65534 --gid 65534 --cap-drop ALL --hostname sandbox "
    "--die-with-parent --new-session --dir /program --chdir /program"
)
_ENVIRONMENT = {
    "PYTHONPATH": "/program:/packages",
    "PYTHONHASHSEED": "0",  # the same program walks its sets in the same order
    "PYTHONUTF8": "1",
    "OPENBLAS_NUM_THREADS": "1",
}
_SYSTEM_LIBRARIES = ("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/etc/ld.so.cache")

# RLIMIT_NPROC does not bind root and RLIMIT_AS counts one process, so seccomp denies new processes, with
# the calls that hold memory outside the address space or reach the kernel's keyrings.
_AUDIT_ARCH = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}
_DENIED_CALLS = {
    "clone": {"x86_64": 56, "aarch64": 220},
    "clone3": {"x86_64": 435, "aarch64": 435},
    "fork": {"x86_64": 57},
    "vfork": {"x86_64": 58},
    "unshare": {"x86_64": 272, "aarch64": 97},
    "socket": {"x86_64": 41, "aarch64": 198},
    "socketpair": {"x86_64": 53, "aarch64": 199},
    "memfd_create": {"x86_64": 319, "aarch64": 279},
    "memfd_secret": {"x86_64": 447, "aarch64": 447},
    "shmget": {"x86_64": 29, "aarch64": 194},
    "semget": {"x86_64": 64, "aarch64": 190},
    "msgget": {"x86_64": 68, "aarch64": 186},
    "io_uring_setup": {"x86_64": 425, "aarch64": 425},
    "add_key": {"x86_64": 248, "aarch64": 217},
    "request_key": {"x86_64": 249, "aarch64": 218},
    "keyctl": {"x86_64": 250, "aarch64": 219},
}


class SandboxUnavailable(OSError):
    """The sandbox cannot start on this machine, so nothing was run."""


@dataclass(frozen=True)
class Execution:
    """What a program printed. `error` says why it failed, and is None if it did not."""

    stdout: str
    stderr: str
    error: str | None


class Sandbox:
    """Runs Python with the standard library and the installed distributions named in `packages`.

    Each run starts afresh, so one sandbox serves many threads.

    >>> Sandbox(seconds=5).run("print(6 * 7)").stdout
    '42\\n'
    """

    def __init__(
        self,
        *,
        seconds: float = 10,
        memory_mb: int = 1024,
        output_bytes: int = 20_000,
        packages: Sequence[str] = (),
    ) -> None:
        if not (seconds > 0 and memory_mb > 0 and output_bytes > 0):
            raise ValueError("seconds, memory_mb and output_bytes must be above 0")
        self.seconds = seconds
        self.memory_mb = memory_mb
        self.output_bytes = output_bytes
        self.packages = tuple(packages)
        self._bwrap = _find_bubblewrap()
        self._python = _base_python()
        self._mounts = [*_python_mounts(self._python), *_package_mounts(self.packages)]

    def run(self, code: str, files: Mapping[str, str] | None = None) -> Execution:
        """Run `code`, with `files` (name to text) beside it to read or import.

        A failure of the code is returned. A failure of the sandbox raises `SandboxUnavailable`.
        """
        texts = {**(files or {}), "main.py": code}
        contents = {name: text.encode(errors="replace") for name, text in texts.items()}
        if sum(map(len, contents.values())) > MAX_SOURCE_BYTES:
            return Execution("", "", f"the program is larger than {MAX_SOURCE_BYTES} bytes")
        with self._start(contents) as process:
            try:
                stdout, stderr, error = self._watch(process)
            finally:
                process.kill()
        stderr_text = stderr.decode(errors="replace")
        if error is None and not stdout.startswith(_STARTED):
            raise SandboxUnavailable(
                "The bubblewrap sandbox could not start, so no code was run (it needs user namespaces): "
                + " ".join(stderr_text.split())
            )
        if error is None and process.returncode:
            error = f"exited with status {process.returncode}"
        return Execution(stdout.removeprefix(_STARTED).decode(errors="replace"), stderr_text, error)

    def _start(self, contents: Mapping[str, bytes]) -> subprocess.Popen[bytes]:
        with ExitStack() as stack:
            descriptors = [_descriptor(stack, _seccomp_filter(platform.machine()))]
            command = [self._bwrap, *_ISOLATION, *self._mounts, "--seccomp", str(descriptors[0])]
            for name, content in contents.items():
                descriptors.append(_descriptor(stack, content))
                command += ["--ro-bind-data", str(descriptors[-1]), f"/program/{name}"]
            command += ["--remount-ro", "/", self._python, "-SBu", "-c", _BOOTSTRAP]
            return subprocess.Popen(
                [*command, str(self.memory_mb * 2**20)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                pass_fds=descriptors,
                env=_ENVIRONMENT,
            )

    def _watch(self, process: subprocess.Popen[bytes]) -> tuple[bytearray, bytearray, str | None]:
        """Collect both streams until the process ends or passes the time or output limit."""
        deadline = time.monotonic() + self.seconds
        stdout, stderr = bytearray(), bytearray()
        room = self.output_bytes + len(_STARTED)
        with selectors.DefaultSelector() as selector:
            for stream, collected in (process.stdout, stdout), (process.stderr, stderr):
                assert stream is not None
                selector.register(stream, selectors.EVENT_READ, collected)
            # bubblewrap holds both pipes open until it exits, whatever the program closes.
            while selector.get_map():
                if (left := deadline - time.monotonic()) <= 0:
                    return stdout, stderr, f"stopped at the time limit of {self.seconds:g} seconds"
                for key, _ in selector.select(min(left, 60)):
                    chunk = os.read(key.fd, 65536)
                    key.data.extend(chunk[:room])
                    room -= len(chunk)
                    if room < 0:
                        return stdout, stderr, f"stopped at the output limit of {self.output_bytes} bytes"
                    if not chunk:
                        selector.unregister(key.fd)
        process.wait()
        return stdout, stderr, None


def python_tool(sandbox: Sandbox | None = None) -> BaseTool:
    """The LangChain tool `run_python`, which returns what the code printed."""
    runner = sandbox or Sandbox()
    description = (
        "Run a Python script and return what it prints. Nothing is kept between calls, and there are no "
        f"files or network. It may import {', '.join(['the standard library', *runner.packages])}."
    )

    @tool(description=description)
    def run_python(code: str) -> str:
        result = runner.run(code)
        parts = [result.stdout, result.stderr, result.error and f"Error: {result.error}"]
        return "\n".join(part.rstrip() for part in parts if part) or "The script printed nothing."

    return run_python


def _find_bubblewrap() -> str:
    path = shutil.which("bwrap")
    if path is None or platform.machine() not in _AUDIT_ARCH:
        raise SandboxUnavailable(
            "Model-written code runs only under bubblewrap, on x86-64 or ARM64 Linux: "
            "install it, for example with `apt install bubblewrap`"
        )
    return path


def _base_python() -> str:
    """The interpreter behind any virtual environment, whose own folder stays outside the sandbox."""
    name = f"python{sys.version_info.major}.{sys.version_info.minor}{sys.abiflags}"
    return os.path.realpath(Path(sys.base_prefix, "bin", name))


def _python_mounts(python: str) -> Iterator[str]:
    """The interpreter and its libraries, with the packages installed beside them hidden."""
    own = [Path(sys.base_prefix, folder).resolve() for folder in sorted({"lib", sys.platlibdir})]
    for path in (*_SYSTEM_LIBRARIES, *map(str, own), python):
        yield from ("--ro-bind-try", path, path)
    for folder in map(os.path.realpath, site.getsitepackages([sys.base_prefix])):
        if os.path.isdir(folder):
            yield from ("--tmpfs", folder, "--remount-ro", folder)


def _package_mounts(packages: Sequence[str]) -> Iterator[str]:
    for package in map(distribution, packages):
        for top in sorted({file.parts[0] for file in package.files or ()} - {"..", "__pycache__"}):
            yield from ("--ro-bind", str(package.locate_file(top)), f"/packages/{top}")


def _descriptor(stack: ExitStack, content: bytes) -> int:
    file = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    file.write(content)
    file.seek(0)
    return file.fileno()


def _seccomp_filter(machine: str) -> bytes:
    """The classic BPF program that bubblewrap loads: (operation, skip if true, skip if false, operand)."""
    load, if_equal, if_at_least, answer = 0x20, 0x15, 0x35, 0x06
    call_offset, arch_offset, first_x32_call = 0, 4, 0x40000000
    allow, deny = (answer, 0, 0, 0x7FFF0000), (answer, 0, 0, 0x00050000 | errno.EPERM)
    program = [(load, 0, 0, arch_offset), (if_equal, 1, 0, _AUDIT_ARCH[machine]), deny]
    program += [(load, 0, 0, call_offset), (if_at_least, 0, 1, first_x32_call), deny]
    for numbers in _DENIED_CALLS.values():
        if machine in numbers:
            program += [(if_equal, 0, 1, numbers[machine]), deny]
    return b"".join(struct.pack("HBBI", *instruction) for instruction in [*program, allow])
