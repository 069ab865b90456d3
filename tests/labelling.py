"""Labels as the workbench saves them, made without it."""

from shapevote.io.image import read_image
from shapevote.io.label_store import Mark, ObjectLabel
from shapevote.io.table import read_table
from shapevote.workbench.page import Page


def label(path, point_names, marks=(), rejection="", reader="one", folder=None, choices=()):
    """Save one reader's marks, given by point name, in the store of `folder` or else beside the image."""
    with Page(read_image(path), path, folder=folder and folder.resolve()).edit(reader, point_names) as labels:
        labels.objects[""] = ObjectLabel(dict(marks), rejection, choices=dict(choices))


def marks_at(point_names, points, how="placed"):
    return {name: Mark(how, tuple(map(float, xy))) for name, xy in zip(point_names, points, strict=True)}


def column(path, name, **where):
    return [row[name] for row in read_table(path, [name]) if all(row[key] == where[key] for key in where)]
