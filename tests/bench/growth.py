"""How the cost of judging grows: each command at one size, and at ten times that."""

import tomli_w

from tests.bench.timing import command, medians, peak_mebibytes, report
from tests.support.account import FOLDER, MINTASK, Account


def tasks_under_denies(me, size):
    me.make({f"~/data/{n}": FOLDER for n in range(size)})
    shapes = ("~/secrets/{}/**", "**/*.key{}", "~/data/*/token{}")
    me.policy(allow="~/data/*", deny=[shapes[n % 3].format(n) for n in range(size)])
    tasks = {
        f"t{n}": {
            "exec": "true",
            "patch": {"dir": {f"~/data/{n}": "ro"}},
            "depends": [f"t{n - 1}"] if n else [],
        }
        for n in range(size)
    }
    me.tasks(**tasks)


def rules_and_projects(me, size):
    each = range(size // 10)
    me.make({f"~/{top}/{n}": FOLDER for top in ("src", "tools") for n in each})
    policy = {
        "patches": {
            "allow": [f"~/data/{n}/**" for n in each],
            "ignore": [f"*.tmp{n}" for n in each],
            "deny": [text for n in each for text in (f"~/secrets/{n}", f"*.key{n}")],
        },
        "vars": {"allow": [f"OK{n}_*" for n in each], "deny": [f"*_KEY{n}" for n in each]},
        "network": {"mode": "filtered", "allow": [f"h{n}.test" for n in each]},
        "box": {"read_only": [f"~/tools/{n}" for n in each], "hide": [f"*.s{n}" for n in each]},
        "projects": {f"~/src/{n}": {"patches": {"allow": f"~/own/{n}"}} for n in each},
    }
    me.policy(tomli_w.dumps(policy))


def main():
    for what, arrange, size, words in [
        ("check, 500 tasks and denies / 50", tasks_under_denies, 500, ["check"]),
        ("check, 5,000 tasks and denies / 500", tasks_under_denies, 5000, ["check"]),
        ("policy check, 5,000 rules / 500", rules_and_projects, 5000, ["policy", "check"]),
        ("doctor, 5,000 rules / 500", rules_and_projects, 5000, ["doctor"]),
    ]:
        with Account() as large, Account() as small:
            arrange(large, size)
            arrange(small, size // 10)
            times = medians(3, *(command(me, MINTASK, *words) for me in (large, small)))
            report(what, *times, bar=10)
            peaks = (peak_mebibytes(me, *words) for me in (large, small))
            report("  its memory", *peaks, bar=10, unit="MiB")


if __name__ == "__main__":
    main()
