"""Asking `pmp stuck` about a recording that is under way."""
import json

from .process import wait_for

THRESHOLD = 2


def _answer(lab, *args):
    result = lab.pmp("stuck", *args, "--json", status=None)
    answer = json.loads(result.stdout)
    assert answer["status"] == result.returncode
    return answer


def ask(lab, *args):
    """The JSON answer, whatever its status."""
    return _answer(lab, "--db", lab.db, "--threshold", THRESHOLD, *args)


def describe(answer):
    return "\n".join([answer["reason"], *(
        f"{finding['tid']} {finding['verdict']}@{finding['function']} {finding['seconds']}s "
        f"{finding['evidence']}" for finding in answer["findings"][:10])])


def _repeat_until(question, holds, timeout=None):
    answers = []

    def check():
        answers.append(question())
        return holds(answers[-1])
    try:
        wait_for(check, timeout=timeout)
    except AssertionError:
        raise AssertionError(f"the last answer was: {describe(answers[-1])}") from None
    return answers[-1]


def ask_until(lab, holds, *args, timeout=None):
    """The first answer for which `holds` is true."""
    return _repeat_until(lambda: ask(lab, *args), holds, timeout)


def arrive_until(lab, pid, holds, threshold=THRESHOLD):
    """The same with nothing recording. On a crowded machine, one short look may not see it all."""
    return _repeat_until(lambda: _answer(lab, pid, "--threshold", threshold), holds)


def watch_for(lab, seconds, *args):
    """The answer, with past episodes, once `seconds` more have been recorded."""
    goal = ask(lab)["watched_seconds"] + seconds
    return ask_until(lab, lambda answer: answer["watched_seconds"] >= goal, "--since", "1h", *args)


def assert_stays_silent(lab, *args, threshold=THRESHOLD):
    args = "--threshold", threshold, *args
    answer = watch_for(lab, 2 * threshold, *args)
    # With a short threshold, a wait can pass it before its other end has been found.
    if "ask again" in answer["reason"]:
        answer = ask_until(lab, lambda it: "ask again" not in it["reason"], "--since", "1h", *args)
    assert (answer["status"], answer["findings"]) == (0, []), describe(answer)
