"""The verdicts of `ociperf why` that take the cpu and memory controllers, 20 times each."""

import collections
import json
import shutil
from pathlib import Path

import pytest

from harness import schemas
from harness.tools import require, run

from .guest import boot
from .image import CONTAINER_ROOT, Image, add_libraries
from .product import SHARED
from .sysroot import unpacked_debian
from .test_limits import MIB, ROOT, make_pod

ALLOCATE = ("dd", "if=/dev/zero", "of=/dev/null", "bs=64M", "count=1")
JAVA_FILES = ("bin/java", "lib/jvm.cfg", "lib/modules", "lib/server/libjvm.so", "lib/server/classes.jsa",
              *(f"lib/lib{name}.so" for name in ("java", "jimage", "jli", "net", "nio", "zip")))


@pytest.fixture(scope="module")
def guest(image, session_folder):
    """The usual guest, with Debian's JVM in its containers."""
    debian = unpacked_debian("arm64", ("openjdk-17-jre-headless",))
    home = debian / "usr/lib/jvm/java-17-openjdk-arm64"
    staging = session_folder / "java"
    root = staging / CONTAINER_ROOT.lstrip("/")
    for name in JAVA_FILES:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(home / name, root / name)
    shutil.copy(home / "lib/server/libjvm.so", root / "lib")
    for name in JAVA_FILES:
        if name.endswith(".so"):
            add_libraries(root, root / name, debian)
    (root / "lib/libjvm.so").unlink()
    run(require("javac"), "--release", 17, "-d", root, Path(__file__).with_name("Busy.java"))

    # The kernel unpacks one archive after another. The C library stays that of the first.
    more, both = session_folder / "java.cpio", session_folder / "initramfs-java"
    run(require("cpio"), "--create", "--format=newc", "--owner=0:0", f"--directory={staging}",
        f"--file={more}",
        input="".join(f"{path.relative_to(staging)}\n" for path in sorted(staging.rglob("*"))))
    both.write_bytes(more.read_bytes() + image.initramfs.read_bytes())
    shutil.rmtree(staging)
    more.unlink()
    with boot(Image(image.kernel, both), icount=False) as guest:
        yield guest
    both.unlink()


def why(product, id, duration="300ms"):
    answer = json.loads(product.guest.run(f"ociperf why {id} --duration {duration} --json").stdout)
    schemas.validate(answer, "why")
    return answer


def check(record_property, answers, verdict, advice):
    record_property(verdict, dict(collections.Counter(answer["verdict"] for answer in answers)))
    assert [answer["summary"] for answer in answers if answer["verdict"] != verdict] == []
    assert all(advice in answer["next_step"] for answer in answers)


@pytest.fixture(autouse=True)
def quiet_collector(product):
    """Emulated, a collector that reads ten times a second is a noisy neighbour."""
    product.start_collector(interval="1h")


def test_a_jvm_under_a_cpu_limit(product, record_property):
    pod = make_pod(product)
    id = product.run_container("crun", "java", "-Xmx32m", "-XX:-UsePerfData", "-cp", "/", "Busy", detach=True,
                               parent=pod)
    pid = product.stat(id)["pid"]
    product.guest.run(f"until [ -e {SHARED}/ready ]; do kill -0 {pid}; usleep 200000; done\n"
                      f"echo 25000 100000 >{ROOT}{pod}/{id}/cpu.max; usleep 300000")
    answers = [why(product, id, "500ms") for _ in range(20)]
    check(record_property, answers, "throttled", "its limit of 0.25 CPUs")


def test_a_job_above_memory_high(product, record_property):
    pod = make_pod(product, memory_high=8 * MIB)
    id = product.run_container("crun", *ALLOCATE, detach=True, parent=pod)
    product.guest.run(f"until [ $(cat {ROOT}{pod}/memory.current) -gt {9 * MIB} ]; do usleep 200000; done")
    answers = [why(product, id) for _ in range(20)]
    product.guest.run(f"echo max >{ROOT}{pod}/memory.high")
    check(record_property, answers, "memory", "limit of 8.0MiB")
    assert all(answer["memory_wait_seconds"] <= answer["elapsed_seconds"] for answer in answers)


def test_jobs_that_are_killed(product, record_property):
    pod = make_pod(product, memory_max=8 * MIB)
    ids = [product.run_container("crun", "sh", "-c", f"{' '.join(ALLOCATE)} || :", parent=pod)
           for _ in range(20)]
    check(record_property, [why(product, id) for id in ids], "oom-killed", "limit of 8.0MiB")


def test_a_container_that_never_gets_a_cpu_is_not_called_sleeping(product):
    pod = make_pod(product)
    id = product.run_container("crun", "spin", 600_000, detach=True, parent=pod)
    product.guest.run(f"echo 1000 1000000 >{ROOT}{pod}/{id}/cpu.max; sleep 1")
    verdicts = [why(product, id, "200ms")["verdict"] for _ in range(5)]
    product.guest.run(f"echo max >{ROOT}{pod}/{id}/cpu.max")
    assert None in verdicts and set(verdicts) <= {None, "throttled"}
