"""What a process may do, from its status in /proc."""

from dataclasses import dataclass

CAPABILITIES = {1: "dac_override", 2: "dac_read_search", 5: "kill", 6: "setgid", 7: "setuid", 14: "ipc_lock",
                19: "sys_ptrace", 21: "sys_admin", 34: "syslog", 38: "perfmon", 39: "bpf",
                40: "checkpoint_restore"}

LOOK_ANYWHERE = {"dac_read_search", "sys_ptrace"}
COLLECTOR = LOOK_ANYWHERE | {"perfmon", "ipc_lock", "bpf"}
ROOTS_OPENER = LOOK_ANYWHERE | {"checkpoint_restore"}
LAUNCHER = ROOTS_OPENER | {"setuid", "setgid", "kill", "syslog"}
WORKER_ID = 65529


@dataclass
class Rights:
    uid: int
    capabilities: set[str]
    filters: int

    @classmethod
    def parse(cls, status: str) -> "Rights":
        """Fails unless all uids are one, and a program that it executes would gain and inherit nothing."""
        lines = (line.partition(":") for line in status.splitlines())
        fields = {key: value.split() for key, _, value in lines}
        assert fields["NoNewPrivs"] == ["1"], status
        assert int(fields["CapAmb"][0], 16) == int(fields["CapInh"][0], 16) == 0, status
        [uid] = set(fields["Uid"])
        permitted = int(fields["CapPrm"][0], 16)
        names = {CAPABILITIES.get(bit, str(bit)) for bit in range(64) if permitted >> bit & 1}
        return cls(int(uid), names, int(fields["Seccomp_filters"][0]))
