import numpy as np
from outline_samples import knee_masks

from shapevote import evaluate
from shapevote.report.evaluation_text import describe


def test_masks_alone_train_a_model_whose_outlines_overlap_new_ones(outline_model):
    summary = evaluate(outline_model, knee_masks(4, seed=1), threads=1).summary()
    dice = {each["name"]: each["dice"] for each in summary["outlines"]}
    assert min(dice["femur"], dice["tibia"]) > 0.965 and dice["patella"] > 0.9
    assert "mean Dice" in describe(summary)
    assert np.shape(outline_model.recipe.template) == (len(outline_model.point_names), 2)
