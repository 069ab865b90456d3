"""A template: the mean of a set of outlines, with points on it that every outline is then given."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from shapevote.core.errors import ShapevoteError
from shapevote.core.pose import align
from shapevote.outlines.bending import bend
from shapevote.outlines.curves import evenly, known_runs
from shapevote.outlines.placing import Placing, place_template
from shapevote.outlines.samples import SAMPLES, Drawn, TemplateCurve
from shapevote.outlines.spacing import spaced_points

Template = dict[str, TemplateCurve]
Drawing = Mapping[str, Drawn]
"""One object's outlines, by name."""

# The mean is steady long before this many objects, and each takes time.
_MOST_AVERAGED = 40
_MOST_TRIED_AS_SEED = 7
_ROUNDS = 2
_CLEARLY_WORSE, _MIRROR_COST, _LEAST_DISTORTION = 1.6, 1.5, 0.005
_WORKING_POINTS = 128
# An outline is cut, rather than touched, if this share of it follows the image's edge.
_CUT = 0.02
# A stretch stays in a cut template if this share of the objects show it.
_USUALLY_SEEN = 0.7


class Match(NamedTuple):
    """A template on one object: each outline's points, and how far that outline had to bend."""

    placing: Placing
    points: dict[str, np.ndarray]
    distortion: dict[str, float]


def match(
    template: Template,
    drawing: Drawing,
    landmarks: tuple[np.ndarray, np.ndarray] | None = None,
    mirrors: bool = True,
) -> Match:
    """Give an object the template's points. The result depends on nothing but these arguments."""
    placings = sorted(place_template(template, drawing, landmarks)[: 1 + mirrors], key=lambda each: each.cost)
    # A knee is nearly its own mirror image. Only the detail, which bending lays bare, tells its side.
    rivals = [each for each in placings if each.cost <= _CLEARLY_WORSE * placings[0].cost]
    return min((_bent(template, drawing, each) for each in rivals), key=_cost)


def _cost(found: Match) -> float:
    distortion = np.mean(list(found.distortion.values())) + _LEAST_DISTORTION
    return found.placing.cost * distortion**2 * _MIRROR_COST**found.placing.mirrored


def _bent(template: Template, drawing: Drawing, placing: Placing) -> Match:
    found = Match(placing, {}, {})
    for name, curve in template.items():
        if name in drawing:
            found.points[name], found.distortion[name] = bend(
                curve, placing.place(curve.samples), drawing[name]
            )
    return found


def learn_template(drawings: Sequence[Drawing], names: Sequence[str], mirrors: bool = True) -> Template:
    """Start from the most typical object, and twice replace it by the mean of all as matched to it."""
    chosen = _spread(drawings, _MOST_AVERAGED)
    for name in names:
        if not any(name in each for each in chosen):
            chosen += _spread([each for each in drawings if name in each], _MOST_TRIED_AS_SEED)
    template = _seed(chosen, names)
    for _ in range(_ROUNDS):
        matches = [match(template, each, mirrors=mirrors) for each in chosen]
        means = {name: _mean_curve(name, curve, matches) for name, curve in template.items()}
        # The template takes the side, the turn and the size that most objects have.
        mirrored = np.mean([each.placing.mirrored for each in matches]) > 0.5
        zooms = np.array([each.placing.zoom for each in matches if each.placing.mirrored == mirrored])
        usual = Placing(np.median(abs(zooms)) * np.exp(1j * np.angle(zooms.sum())), 0, bool(mirrored))
        template = {
            name: TemplateCurve(usual.place(curve.points), curve.closed, curve.to_edge)
            for name, curve in means.items()
        }
    return spaced_points(template)


def _spread(drawings: Sequence[Drawing], most: int) -> list[Drawing]:
    return [drawings[n] for n in np.unique(np.linspace(0, len(drawings) - 1, most).round().astype(int))]


def _seed(drawings: list[Drawing], names: Sequence[str]) -> Template:
    """The object that the others fit best, among those that are complete and cut where most are."""
    usually_cut = {
        name: bool(np.mean([_is_cut(each[name]) for each in drawings if name in each]) > 0.5)
        for name in names
    }

    def flaws(drawing: Drawing) -> int:
        return sum(
            2 if name not in drawing else _is_cut(drawing[name]) != usually_cut[name] for name in names
        )

    def as_template(drawing: Drawing) -> Template:
        return {name: as_curve(drawing[name], usually_cut[name]) for name in names if name in drawing}

    fewest = min(map(flaws, drawings))
    sound = [each for each in drawings if flaws(each) == fewest]
    if any(usually_cut.values()):
        # A stretch that the seed lacks can never be added, while one that few others show is dropped.
        sound = sorted(sound, key=lambda each: -sum(one.length for one in each.values()))[
            : len(sound) // 2 + 1
        ]
    judges = _spread(drawings, _MOST_TRIED_AS_SEED)

    def misfit(seed: Template) -> float:
        misfits = [
            min(one.cost for one in place_template(seed, each))
            for each in judges
            if seed.keys() & each.keys()
        ]
        return float(np.median(misfits or [np.inf]))

    template = min(map(as_template, _spread(sound, _MOST_TRIED_AS_SEED)), key=misfit)
    for drawing in sorted(drawings, key=flaws):
        if drawing.keys() - template.keys() and drawing.keys() & template.keys():
            placing = match(template, drawing).placing
            for name, curve in as_template(drawing).items():
                template.setdefault(
                    name, TemplateCurve(placing.remove(curve.points), curve.closed, curve.to_edge)
                )
    if apart := [name for name in names if name not in template]:
        raise ShapevoteError(
            f"no image has both {apart[0]!r} and {next(iter(template))!r}; if they are one outline, give "
            "them one name, and otherwise train a model for each"
        )
    return {name: template[name] for name in names}


def _is_cut(outline: Drawn) -> bool:
    return bool(_CUT < outline.on_edge.mean() < 0.9)


def as_curve(outline: Drawn, usually_cut: bool) -> TemplateCurve:
    """One drawing as a template's curve, which is open if the image's edge is expected to cut it."""
    if not (usually_cut and _is_cut(outline)):
        return TemplateCurve(evenly(outline.line, outline.closed, _WORKING_POINTS), outline.closed)
    # Open it at its longest cut. Any shorter one is bridged.
    start = max((run for run, _ in known_runs(np.arange(SAMPLES), outline.on_edge, True)), key=len)[0]
    seen = np.roll(outline.samples, -start)[~np.roll(outline.on_edge, -start)]
    return TemplateCurve(evenly(seen, False, _WORKING_POINTS), False, to_edge=True)


def _mean_curve(name: str, curve: TemplateCurve, matches: list[Match]) -> TemplateCurve:
    own = [each for each in matches if np.isfinite(each.points.get(name, np.nan)).sum() > 2]
    if not own:
        return curve
    limit = 2.5 * np.median([each.distortion[name] for each in own])
    shapes = np.array(
        [each.placing.remove(each.points[name]) for each in own if each.distortion[name] <= limit]
    )
    kept = np.isfinite(shapes).mean(axis=0) >= (_USUALLY_SEEN if curve.to_edge else 1e-9)
    if kept.sum() < 4:
        return curve
    # Averaging each outline in its own pose keeps its corners, which a shift between outlines would blur.
    aligned = np.array([align(curve.points, shape).remove(shape) for shape in shapes])
    mean = np.nanmean(aligned[:, kept], axis=0)
    mean = align(mean, np.nanmean(shapes[:, kept], axis=0)).place(mean)
    return TemplateCurve(mean, curve.closed, curve.to_edge)
