import shutil
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from eom_tools.sandbox import MAX_SOURCE_BYTES, Sandbox, SandboxUnavailable, python_tool

needs_bubblewrap = pytest.mark.skipif(not shutil.which("bwrap"), reason="bubblewrap is not installed")


@needs_bubblewrap
class TestSandbox:
    def test_runs_code_with_its_files(self):
        code = "import helper, fractions, hashlib; print(helper.VALUE, open('note.txt').read())"
        result = Sandbox().run(code, {"helper.py": "VALUE = 42", "note.txt": "é"})
        assert (result.stdout, result.stderr, result.error) == ("42 é\n", "", None)

    def test_only_named_packages_can_be_imported(self):
        code = "import numpy; print(numpy.ones(3) @ numpy.ones(3))"
        assert "ModuleNotFoundError" in Sandbox().run(code).stderr
        assert Sandbox(packages=["numpy"]).run(code).stdout == "3.0\n"

    def test_the_users_files_are_out_of_reach(self, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)
        private = tmp_path / "private.txt"
        private.write_text("private")
        for call in f"open({str(private)!r})", "open('private.txt')", f"open({str(private)!r}, 'w')":
            assert "FileNotFoundError" in Sandbox().run(call).stderr
        assert private.read_text() == "private"

    def test_its_own_folder_is_read_only(self):
        assert "Read-only file system" in Sandbox().run("open('new.txt', 'w')").stderr

    def test_the_environment_is_not_passed_on(self, monkeypatch):
        monkeypatch.setenv("SANDBOX_TEST_VALUE", "private")
        assert Sandbox().run("import os; print(os.getenv('SANDBOX_TEST_VALUE'))").stdout == "None\n"

    def test_a_loopback_server_is_out_of_reach(self):
        with socket.create_server(("127.0.0.1", 0)) as server:
            result = Sandbox().run(f"import socket; socket.create_connection({server.getsockname()})")
            server.setblocking(False)
            with pytest.raises(BlockingIOError):
                server.accept()
        assert "PermissionError" in result.stderr

    @pytest.mark.parametrize("code", ["while True: pass", "import os, time; os.close(1); os.close(2); time.sleep(30)"])
    def test_time_is_limited(self, code):
        assert "time limit" in Sandbox(seconds=0.5).run(code).error

    def test_memory_is_limited(self):
        assert "MemoryError" in Sandbox(memory_mb=100).run("bytearray(200 * 2**20)").stderr

    def test_no_second_process_starts(self):
        assert "PermissionError" in Sandbox().run("import os; os.fork()").stderr

    def test_output_is_limited(self):
        result = Sandbox(output_bytes=100).run("while True: print('x')")
        assert len(result.stdout) == 100
        assert "output limit" in result.error

    def test_an_oversized_program_is_refused(self):
        assert "larger than" in Sandbox().run("#" * (MAX_SOURCE_BYTES + 1)).error

    def test_threads_share_a_sandbox(self):
        with ThreadPoolExecutor(4) as pool:
            results = pool.map(Sandbox().run, [f"print({n})" for n in range(8)])
        assert [int(result.stdout) for result in results] == list(range(8))

    def test_the_tool_returns_output_and_errors(self):
        run_python = python_tool()
        assert run_python.invoke({"code": "print('{x}')"}) == "{x}"
        assert "ZeroDivisionError" in run_python.invoke({"code": "1 / 0"})


def test_refuses_without_bubblewrap(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SandboxUnavailable, match="install"):
        Sandbox()


@needs_bubblewrap
def test_a_sandbox_that_cannot_start_is_not_the_programs_failure(tmp_path, monkeypatch):
    broken = tmp_path / "bwrap"
    broken.write_text("#!/bin/sh\necho 'No permissions to create new namespace' >&2\nexit 1\n")
    broken.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SandboxUnavailable, match="No permissions"):
        Sandbox().run("print(1)")
