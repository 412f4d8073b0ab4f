"""Where the guards are, and which tests must miss each one when it is gone."""

CLIENT, DAEMON, SHARED = "client/mintask", "daemon/mintaskd", "shared/mintask_shared"

# In these files, every `if`, conditional expression and operand of an `or`.
EVERY_CONDITION = {
    f"{CLIENT}/gate/steps.py": ["tests/client/gate"],
    f"{CLIENT}/gate/survey.py": ["tests/client/gate"],
    f"{CLIENT}/gate/repository.py": ["tests/client/gate/test_repository.py"],
    f"{CLIENT}/gate/search.py": ["tests/client/gate/test_hiding.py"],
    f"{CLIENT}/gate/covering.py": ["tests/client/gate/test_hiding.py"],
    f"{CLIENT}/policy/hiding.py": ["tests/client/gate/test_hiding.py"],
    f"{DAEMON}/workspace/masks.py": ["tests/daemon/workspace/test_masks.py"],
    f"{DAEMON}/workspace/index/locating.py": ["tests/daemon/workspace/test_masks.py"],
    f"{SHARED}/protocol/verdict.py": ["tests/shared/protocol"],
    f"{SHARED}/fs/*.py": ["tests/shared/fs"],
    f"{DAEMON}/enforce/*.py": ["tests/daemon/enforce"],
    f"{DAEMON}/network/addresses.py": ["tests/daemon/network/test_permits.py"],
    f"{DAEMON}/network/permits.py": ["tests/daemon/network/test_permits.py"],
    f"{DAEMON}/network/dns.py": ["tests/daemon/network/test_dns.py"],
    f"{DAEMON}/network/hello.py": ["tests/daemon/network/test_hello.py"],
    f"{SHARED}/base/hosts.py": ["tests/shared/base/test_hosts.py"],
    f"{SHARED}/state/blocks.py": ["tests/shared/state/test_blocks.py"],
    f"{DAEMON}/workspace/git/*.py": ["tests/daemon/workspace/git"],
}
NO_GUARDS = set()

# Conditions that only save time, or that another guard makes good.
WITHOUT_EFFECT = {
    (f"{CLIENT}/policy/hiding.py", "always: is_usual"),
    (f"{DAEMON}/workspace/index/locating.py", "never: own == dot_git"),
    (f"{SHARED}/base/hosts.py", "never: name.isascii()"),
    (f"{SHARED}/base/hosts.py", "never: found[3] == text.lower()"),
    *(
        (f"{DAEMON}/workspace/git/{name}.py", label)
        for name, label in (
            ("index", "always: _GITLINK.to_bytes(4) in _load(path)"),
            ("levers", "never: not _is_due(self.checkouts, folder, is_expected)"),
            (
                "levers",
                "never: not entry.is_dir() or (place == 'objects' and len(entry.name) == 2)",
            ),
            ("levers", "never: not entry.is_dir()"),
            ("levers", "never: place == 'objects' and len(entry.name) == 2"),
            ("reach", "never: os.access(folder, needed)"),
            ("search", "never: len(found) >= MOST_CHANGED"),
        )
    ),
}

# Guards that are a flag or a call: the file, the text, what replaces it, and the tests to run.
ONE_BY_ONE = []
