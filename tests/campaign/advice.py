"""Does what a refusal advises, as an operator would who knows what was changed."""

import re

from deployment import STEPS
from oracle import Fault

AMOUNT_FIELDS = {"amount": "cents", "cents": "amount"}


def flags_for_field(message):
    """Only the amount was ever renamed. Any other field that went was removed."""
    advised = re.search(r"--rename_field=(\w+)=\w+", message)
    if advised and advised[1] in AMOUNT_FIELDS:
        return [f"--rename_field={advised[1]}={AMOUNT_FIELDS[advised[1]]}"]
    return re.findall(r"--drop_field=\w+", message)


def flags_for_renamed_step(message, deployment):
    """The operator renames the whole composite. If that is not enough, the message's own flag is pasted."""
    lost = re.search(r'has state of step "(\w+)', message)
    step = lost and lost[1].partition("_")[0]
    if "--rename_state" in message and step in STEPS and lost[1] != deployment.name_of(step):
        flag = f"--rename_state={lost[1]}={deployment.name_of(step)}"
        pasted = re.search(r'--rename_state="([^"]+)"', message)
        return [f"--rename_state={pasted[1]}" if pasted and flag in deployment.advised_flags else flag]
    return []


def flags_for_dropped_state(message, may_drop):
    names = re.findall(r'--drop_state="([^"]+)"', message)
    if all(may_drop(re.split("[/_]", name)[0]) for name in names):
        return [f"--drop_state={name}" for name in names]
    return []


def add_advised_flags(message, deployment, may_drop):
    """Returns the flags that it added: none, if no advice fits. `may_drop` takes the name that a step first had."""
    flags = (
        flags_for_field(message)
        or flags_for_renamed_step(message, deployment)
        or flags_for_dropped_state(message, may_drop)
    )
    added = [flag for flag in dict.fromkeys(flags) if flag not in deployment.advised_flags]
    if flags and not added:
        raise Fault(f"advice that does not work: {' '.join(flags)} was given already, and yet: {message}")
    deployment.advised_flags += added
    return " ".join(added)
