"""The five ops: their references, and their tiers as one list."""

from cudnn_conformance.cases import Case
from cudnn_conformance.judging.rounding import Reference
from reference.bnorm import bnorm
from reference.conv import conv
from reference.convtranspose import convtranspose
from reference.pool import pool
from reference.rnn import rnn
from suites.cases.bnorm import cases as bnorms
from suites.cases.conv import cases as convs
from suites.cases.convtranspose import cases as convtransposes
from suites.cases.pool import cases as pools
from suites.cases.rnn import cases as rnns

REFERENCES: dict[str, Reference] = {
    function.__name__: function for function in (conv, convtranspose, pool, bnorm, rnn)
}


def tier(name: str) -> list[Case]:
    ops = (convs, convtransposes, pools, bnorms, rnns)
    return list(dict.fromkeys(case for cases in ops for case in cases(name)))
