"""Interleaved rounds, and rows of medians."""
import os
import re
from collections import defaultdict
from pathlib import Path
from statistics import mean, median, stdev


def describe_machine():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (f"{model[1] if model else os.uname().machine}, {len(os.sched_getaffinity(0))} cores, "
            f"Linux {os.uname().release}, load {os.getloadavg()[0]:.1f}. "
            "Figures are medians, with the range in brackets.")


def number(value):
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def figure(values, unit):
    spread = f" [{number(min(values))} to {number(max(values))}]" if len(values) > 1 else ""
    return f"{number(median(values))} {unit}".rstrip() + spread


def margin_of(values):
    """Half of the 95% interval of their mean."""
    freedom = len(values) - 1
    student = 12.7 if freedom == 1 else 1.96 + 2.3 / freedom + 4.6 / freedom ** 2
    return student * stdev(values) / len(values) ** 0.5


class Bench:
    def __init__(self, rounds, quick, scale):
        self.rounds, self.quick, self.scale = rounds, quick, scale
        self.rows = []
        self._name = None

    def size(self, full, quick):
        return quick if self.quick else full

    def begin(self, name, title):
        self._name = name
        print(f"\n{name}: {title}", flush=True)

    def interleave(self, contenders, rounds=None):
        """Runs each function once a round, in an order that alternates.

        Each returns a dict of measurements. The result is [contender][measurement] -> values.
        """
        results = {name: defaultdict(list) for name in contenders}
        for turn in range(rounds or self.rounds):
            for name in reversed(contenders) if turn % 2 else contenders:
                for key, value in contenders[name]().items():
                    results[name][key].append(value)
        return results

    def row(self, label, values, unit, peers=None, at_most=None, at_least=None, of=None):
        """Prints one figure, and `peers` (name -> values) with our ratio to each.

        The target bounds the median, or with `of` the ratio to that peer.
        """
        peers = peers or {}
        ratios = {name: median(values) / median(theirs)
                  for name, theirs in peers.items() if median(theirs)}
        judged = ratios.get(of) if of else median(values)
        target = met = None
        if judged is not None and (at_most, at_least) != (None, None):
            met = judged <= at_most if at_least is None else judged >= at_least
            target = f"<= {at_most:g}" if at_least is None else f">= {at_least:g}"
            target += f" x {of}" if of else f" {unit}".rstrip()
        verdict = f"{'met' if met else 'MISSED'}: {target}" if target else ""
        print(f"  {label:<46} {figure(values, unit):<34} {verdict}".rstrip(), flush=True)
        for name, theirs in peers.items():
            ratio = f"ratio {ratios[name]:.3g}" if name in ratios else ""
            print(f"      {name:<42} {figure(theirs, unit):<34} {ratio}".rstrip(), flush=True)
        self.rows.append(dict(benchmark=self._name, label=label, unit=unit, values=values,
                              peers=peers, target=target, met=met))

    def interval(self, label, ratios, at_least=None):
        """Prints the mean of independent ratios, which the target bounds, and its 95% interval."""
        middle, margin = mean(ratios), margin_of(ratios)
        target, met = (f">= {at_least:g}", middle >= at_least) if at_least else (None, None)
        verdict = f"{'met' if met else 'MISSED'}: {target}" if target else ""
        if target and abs(middle - at_least) < margin:
            verdict += ", within the interval"
        text = f"{middle:.3f} +- {margin:.3f} of {len(ratios)} pairs"
        print(f"  {label:<46} {text:<34} {verdict}".rstrip(), flush=True)
        self.rows.append(dict(benchmark=self._name, label=label, unit="", values=ratios, peers={},
                              target=target, met=met))

    def summary(self):
        verdicts = [row["met"] for row in self.rows if row["target"]]
        scale = " at the quick scale, which proves nothing," if self.quick else ""
        return f"{sum(verdicts)} of {len(verdicts)} targets met{scale}"
