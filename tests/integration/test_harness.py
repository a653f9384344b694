"""The harness's own checks can fail, and its workloads do what they say."""

import os

import jsonschema
import pytest

from harness import schemas
from harness.paths import WORKLOADS
from harness.textfile import Textfile


@pytest.mark.parametrize("contents", [
    b'a{x="1",y="2"} 1\na{y="2",x="1"} 2\n', b'a{x=""} 1\na 2\n', b'a{x="1",x="2"} 1\n', b'a{__x="1"} 1\n',
    b'a{x="\\t"} 1\n', b'a{x="\xff"} 1\n', b'a{x="1"y="2"} 1\n', b"a 1 1700000000\n", b"a 1", b"a NaN\n"])
def test_the_textfile_reader_rejects(contents):
    with pytest.raises((AssertionError, UnicodeDecodeError)):
        Textfile(contents)


def test_the_textfile_reader_unescapes():
    assert Textfile(b'a{x="\\\\n\\n\\"},",y=""} 1.5\n').value("a", x='\\n\n"},') == 1.5


def test_a_schema_is_applied_across_files():
    request = {"version": 1, "request": "register", "origin": "adopt", "id": "job", "descriptors": ["cgroup"]}
    schemas.validate({**request, "namespaces": {"net": {"dev": 4, "inode": 5}}}, "request")
    with pytest.raises(jsonschema.ValidationError):
        schemas.validate({**request, "namespaces": {"net": {"dev": 4, "inode": "5"}}}, "request")


def test_faults_agrees_with_getrusage():
    def faults(count):
        # Not RUSAGE_CHILDREN, which takes in any earlier test's child that is reaped meanwhile.
        pid = os.posix_spawn(WORKLOADS / "faults", ["faults", str(count)], os.environ)
        _, status, usage = os.wait4(pid, 0)
        assert status == 0
        return usage.ru_minflt

    assert faults(50_000) - faults(0) == pytest.approx(50_000, abs=20)


def test_a_container_is_held_and_released(engine, cgroup):
    engine.set_hooks({})
    container = engine.start("hold", "sh", "-c", "echo between; exec hold").wait_held()
    assert container.cgroup.path.startswith(cgroup.path + "/")
    assert container.stdout == "held\n"
    assert container.release().wait_held().wait().stdout == "held\nbetween\nheld\n"
