"""Which finding to lead with.

The shortest description decides, as long as what it leaves is noise. But measured tables also have systematic
errors, which a long formula can chase, and then a short one is of more use. The others stay in the trade-off.
"""

from collections.abc import Iterable

from lanes.discovery.findings import Finding, Findings
from lanes.discovery.kernel import LOG, POWER
from lanes.discovery.rows import FEW_ROWS

SHORT = 25
"""The largest size of a result that leaves more than noise."""

_READABLE = 40  # and of one that leaves only noise, unless it is exact
_WORTH = 0.002  # of the variance: what a step in size must explain, where misfit outweighs the noise
HANDFUL = 30  # rows
_SPARE_ROWS = 5
_PLAIN = 5.0  # the length of the form of one common function of one input
_WIDE_RANGE = 30  # the ratio of an input's largest value to its smallest


def leading(findings: Findings) -> Finding:
    best, rows = findings.best(), len(findings.samples)
    if findings.is_exact(best):
        return best
    if not (_is_readable(best) and (best.at_rounding or best.leaves_noise)):
        readable = [finding for finding in findings.by_size.values() if _is_readable(finding)]
        short = findings.best(finding for finding in readable if finding.size <= SHORT)
        if short is not findings.constant:
            best = short if short.leaves_noise or rows > FEW_ROWS else _knee(findings, readable, short)
    settled = (
        rows > HANDFUL or best.at_rounding or best is findings.constant or findings.samples.view == "given"
    )
    return best if settled else _by_halving(findings, best)


def _is_readable(finding: Finding) -> bool:
    """Few rows cannot vouch for an outlandish form, as so many were tried."""
    inputs = len(finding.whole.graph.inputs_read)
    return finding.size <= _READABLE and finding.form <= 4 + 6 * inputs + len(finding.whole.samples) / 6


def _knee(findings: Findings, readable: Iterable[Finding], best: Finding) -> Finding:
    """Where each is left with misfit, likelihoods mean little. So this goes by the variance explained."""
    refitted = (findings.fit_to(f.train.graph, findings.samples) for f in readable if f.size <= best.size)
    rivals = [finding for finding in refitted if finding and findings.beats_constant(finding)]
    variance = findings.samples.variance
    return min(rivals, key=lambda f: f.whole.loss / variance + _WORTH * f.size, default=best)


def _by_halving(findings: Findings, best: Finding) -> Finding:
    """For a handful of rows, where descriptions rest as much on their priors as on the data.

    One plain function wins if it halves the error. Over a wide range, or with hardly a row to spare, a law
    without a scale stands unless its error is halved.
    """

    def halves(finding: Finding, other: Finding) -> bool:
        return 4 * finding.whole.noise < other.whole.noise

    rows = len(findings.samples)
    plain = sorted(
        (f for f in findings.by_size.values() if len(f.whole.graph.units) == 1), key=lambda f: f.description
    )
    for finding in plain:
        constants = finding.whole.graph.constants
        if halves(finding, best) and finding.form < _PLAIN and rows - constants >= _SPARE_ROWS:
            return finding
        simpler = constants < best.whole.graph.constants and _has_no_scale(finding)
        if simpler and (_is_wide(finding) or rows - constants <= _SPARE_ROWS) and not halves(best, finding):
            return finding
    return best


def _has_no_scale(finding: Finding) -> bool:
    """Whether it is a power law or a line in a logarithm, and explains nine tenths of the variance."""
    graph, unit = finding.whole.graph, finding.whole.graph.units[0]
    offset = graph.linked[unit if graph.kinds[unit] == LOG else graph.output, 0]
    form = graph.kinds[unit] in (LOG, POWER) and not offset and graph.sources(graph.output) == [unit]
    return bool(form and finding.whole.loss < 0.1 * finding.whole.samples.variance)


def _is_wide(finding: Finding) -> bool:
    x = finding.whole.values[finding.whole.graph.inputs_read]
    return bool(x.min() > 0 and (x.max(1) > _WIDE_RANGE * x.min(1)).all())
