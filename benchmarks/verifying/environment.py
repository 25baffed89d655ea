"""Compare this machine, its data and its plug-ins with what provenance.json records."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from occbench.benchmarks.records.provenance import MACHINE
from occbench.benchmarks.verifying.findings import Checked, Checks, Unchecked


def environment_checks(then: dict[str, Any], now: dict[str, Any]) -> Checks:
    if not then:
        yield Unchecked("the data, code and versions: provenance.json is missing or damaged")
        return
    yield from (replace(finding, only_explains=True) for finding in _compared(then, now))


def _compared(then: dict[str, Any], now: dict[str, Any]) -> Iterator[Checked]:
    changed = [name for name, facts in now["data"].items() if then["data"].get(name) != facts]
    yield Checked(not changed, f"the rows of {', '.join(changed or now['data'])}")

    recorded_plugins = {plugin["sha256"] for plugin in then.get("plugins", ())}
    for plugin in now["plugins"] if "plugins" in then else ():
        yield Checked(plugin["sha256"] in recorded_plugins, f"the plug-in {plugin['file']}")
    for detector, files in now["files"].items() if "files" in then else ():
        recorded = then["files"].get(detector, files)
        changed = [name for name, content in files.items() if recorded.get(name) != content]
        yield Checked(not changed, f"{detector}'s files: {', '.join(changed or files)}")

    before, after = (r.get("versions", {}) | r.get("other_libraries", {}) for r in (then, now))
    yield _changes("the versions of Python and the libraries", before, after)
    yield _changes("occbench's code", {"commit": then.get("commit")}, now)
    hardware = {part: now["hardware"][part] for part in MACHINE}
    yield _changes("the hardware", then["hardware"], hardware)


def _changes(subject: str, then: dict[str, Any], now: dict[str, Any]) -> Checked:
    changes = [f"{k} was {v}, and is {now[k]}" for k, v in then.items() if now.get(k, v) != v]
    return Checked(not changes, ": ".join(filter(None, [subject, "; ".join(changes)])))
