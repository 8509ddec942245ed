"""Does what a refusal advises, as an operator would who knows what was changed."""

import re

from deployment import STEPS
from oracle import Fault

AMOUNT_FIELDS = {"amount": "cents", "cents": "amount"}


def follow_rename_of_field(message):
    """Only the amount was ever renamed. Any other field that went was removed."""
    advised = re.search(r"--rename_field=(\w+)=\w+", message)
    if advised and advised[1] in AMOUNT_FIELDS:
        return f"--rename_field={advised[1]}={AMOUNT_FIELDS[advised[1]]}"
    if advised := re.search(r"--drop_field=\w+", message):
        return advised[0]
    return None


def follow_rename_of_step(message, deployment):
    lost = re.search(r'has state of step "(\w+)', message)
    step = lost and lost[1].partition("_")[0]
    if "--rename_state" in message and step in STEPS and lost[1] != deployment.name_of(step):
        return f"--rename_state={lost[1]}={deployment.name_of(step)}"
    return None


def follow_drop(message, may_drop):
    advised = re.search(r'--drop_state="?([\w/]+)', message)
    if advised and may_drop(advised[1].partition("/")[0].partition("_")[0]):
        return f"--drop_state={advised[1]}"
    return None


def add_advised_flag(message, deployment, may_drop):
    """Returns the flag, or None if the message advises none that fits. `may_drop` takes a step's first name."""
    flag = (
        follow_rename_of_field(message) or follow_rename_of_step(message, deployment) or follow_drop(message, may_drop)
    )
    if flag in deployment.advised_flags:
        raise Fault(f"advice that does not work: {flag} was given already, and yet: {message}")
    if flag:
        deployment.advised_flags.append(flag)
    return flag
