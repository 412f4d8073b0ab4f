"""What hiding costs a warm `exec`, and how the search grows."""

from tests.bench.timing import command, medians, peak_mebibytes, plant, report
from tests.support.account import MINTASK, Account


def with_policy(me, name, text):
    me.make({f"{name}/mintask/user_policy.toml": text})
    return command(me, MINTASK, "exec", "true", env={"XDG_CONFIG_HOME": str(me.path(name))})


def one_file(me):
    plant(me.project / "src", 2)
    me.make({"./.gitignore": "node_modules\n.env\n", "./settings.key": "sample"})
    me.commit_project()
    plant(me.project / "node_modules", 98)
    plain, usual = with_policy(me, "off", "[box]\nhide = []"), with_policy(me, "usual", "")

    me.make({"./settings.key": "secret"})
    report("exec hiding a tracked file / hiding nothing", *medians(40, usual, plain), 1.25)
    me.git("rm", "-qf", "settings.key")
    me.make({"./.env": "secret"})
    report("exec hiding an untracked file / hiding nothing", *medians(40, usual, plain), 1.25)


def growth(me):
    me.policy("[patches]\nwalk_limit = 1_000_000")
    runs = {}
    for name, packages in (("large", 200), ("small", 20)):
        plant(me.home / name, packages)
        me.make({f"~/{name}/.env": "secret"})
        runs[name] = ("-C", str(me.home / name), "exec", "true")
    times = medians(5, *(command(me, MINTASK, *words) for words in runs.values()))
    report("exec searching 198,000 files / 19,800", *times, 10)
    peaks = [peak_mebibytes(me, *words) for words in runs.values()]
    report("the client's peak memory, likewise", *peaks, 1.1, "MiB")


def main():
    for figure in (one_file, growth):
        with Account() as me:
            figure(me)


if __name__ == "__main__":
    main()
