from dataclasses import replace

import numpy as np
from engine_samples import small_recipe

import shapevote
from shapevote.simulate.films import simulate_film, simulated_dataset


def test_accepted_suggestions_do_not_narrow_the_next_models_radii():
    """A reader's clicks scatter by 3 pixels. The suggestions that they accept do not."""
    examples, random = simulated_dataset(24).examples, np.random.default_rng(0)
    placed = [replace(each, points=each.points + random.normal(0, 3, (12, 2))) for each in examples[:8]]
    radii = {}
    for known in (True, False):
        accepted = [replace(each, accepted=np.full(12, known)) for each in examples[8:]]
        model = shapevote.train(shapevote.Dataset((*placed, *accepted)), small_recipe(), threads=1)
        radii[known] = model.locate(simulate_film(77)[0]).radius.mean()
    assert radii[True] > 1.1 * radii[False] and radii[True] > 5
