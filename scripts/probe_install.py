"""The checks that check_install.py runs inside a clean environment: `base` or `plugin`."""

import re
import sys
from importlib import metadata, util
from pathlib import Path

QT_BINDINGS = ("PyQt5", "PyQt6", "PySide2", "PySide6")
_GPL = re.compile(r"(?<!L)GPL|GNU (Affero )?General Public", re.IGNORECASE)


def licence(package: metadata.Distribution) -> str:
    """The licence that a package declares, by the most exact of the three ways to declare one."""
    fields = package.metadata
    classifiers = [each for each in fields.get_all("Classifier", []) if each.startswith("License ::")]
    # The free text may go on to quote the licences of bundled compiler runtimes, so only its title counts.
    title = fields.get("License", "").strip().partition("\n")[0]
    return fields.get("License-Expression") or " ".join([*classifiers, title]).strip()


def licence_faults(packages: list[metadata.Distribution]) -> list[str]:
    declared = {package.name: licence(package) for package in packages}
    return [
        f"{name} is under {text or 'no licence'}"
        for name, text in declared.items()
        if not text or _GPL.search(text)
    ]


def base_faults() -> list[str]:
    import shapevote

    faults = licence_faults(list(metadata.distributions()))
    faults += [f"the base install holds {binding}" for binding in QT_BINDINGS if util.find_spec(binding)]
    if not Path(shapevote.__file__).is_relative_to(sys.prefix):
        faults.append(f"shapevote was imported from {shapevote.__file__}, outside the environment")
    return faults


def plugin_faults() -> list[str]:
    import napari
    from npe2 import PluginManifest

    manifest = PluginManifest.from_distribution("shapevote")
    manifest.validate_imports()
    viewer, faults = napari.Viewer(), []
    for sample in manifest.contributions.sample_data:
        if not viewer.open_sample("shapevote", sample.key):
            faults.append(f"the sample {sample.key} gave no layer")
        viewer.layers.clear()
    if not viewer.open("films/unlabelled/plain.dcm", plugin="shapevote"):
        faults.append("the reader gave no layer")
    for widget in manifest.contributions.widgets:
        viewer.window.add_plugin_dock_widget("shapevote", widget.display_name)
    viewer.close()
    return faults


if __name__ == "__main__":
    sys.exit("\n".join({"base": base_faults, "plugin": plugin_faults}[sys.argv[1]]()) or 0)
