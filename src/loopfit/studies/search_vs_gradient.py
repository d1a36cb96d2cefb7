"""The claims of Olivier Sigaud's lecture on whether a policy gradient takes better steps."""

from loopfit.studies import gradient_claims, search_claims
from loopfit.studies.design import Study

STUDY = Study(
    "Direct policy search against policy gradients",
    (*search_claims.EXPERIMENTS, *gradient_claims.EXPERIMENTS),
)
