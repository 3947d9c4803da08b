import numpy as np
import pandas as pd

import glmfit
from tests.support import cell, near, simulated


def optimism(fit, **options):
    return cell(fit.validate(**options), "optimism", term="brier")


def test_copies_within_a_cluster_are_drawn_together():
    people = simulated(80).assign(person=range(80))
    copies = pd.concat([people] * 4)
    once = optimism(glmfit.logit("y ~ x + z + g", people), repeats=30)
    assert optimism(glmfit.logit("y ~ x + z + g", copies, cluster="person"), repeats=30) == near(once)
    assert abs(optimism(glmfit.logit("y ~ x + z + g", copies), repeats=30)) < abs(once) / 2


def test_one_draw_by_hand():
    frame = simulated(200)
    sites = frame.site.unique()[np.random.default_rng(7).integers(20, size=20)]
    drawn = pd.concat([frame[frame.site == site] for site in sites])
    refitted = glmfit.logit("y ~ x + g", drawn)
    on_draw, on_all = (((rows.y - refitted.predict(rows)) ** 2).mean() for rows in (drawn, frame))
    assert optimism(glmfit.logit("y ~ x + g", frame, cluster="site"), repeats=1, seed=7) == near(on_draw - on_all)
