"""The widget that leads from a folder of images to a table of measurements."""

import napari

from shapevote._napari.bench import Bench
from shapevote._napari.define_tab import DefineTab
from shapevote._napari.export_tab import ExportTab
from shapevote._napari.train_tab import TrainTab
from shapevote._napari.walk_tabs import LabelTab, ReviewTab


class Workbench(Bench):
    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__(napari_viewer)
        self.define, self.label, self.train = DefineTab(self), LabelTab(self), TrainTab(self)
        self.review, self.export = ReviewTab(self), ExportTab(self)
        self.add_steps(
            Define=self.define, Label=self.label, Train=self.train, Review=self.review, Export=self.export
        )
