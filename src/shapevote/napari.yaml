name: shapevote
display_name: shapevote
categories: [Annotation, Measurement, IO]
contributions:
  commands:
    - id: shapevote.workbench
      title: Label, train and review landmarks
      python_name: shapevote._napari.workbench:Workbench
    - id: shapevote.locate
      title: Locate landmarks
      python_name: shapevote._napari.locate:Locate
    - id: shapevote.shape
      title: Analyse a cohort's shapes
      python_name: shapevote._napari.shape:Shape
    - id: shapevote.agreement
      title: Compare readers, repeats and the model
      python_name: shapevote._napari.agreement:AgreementWidget
    - id: shapevote.get_reader
      title: Open an image or a landmark file
      python_name: shapevote._napari.files:get_reader
    - id: shapevote.write_points
      title: Save landmarks
      python_name: shapevote._napari.files:write_points
    - id: shapevote.sample_spine
      title: Simulated DXA spine
      python_name: shapevote._napari.samples:spine
    - id: shapevote.sample_knee
      title: Simulated knee with its landmarks
      python_name: shapevote._napari.samples:knee
    - id: shapevote.sample_portrait
      title: Portrait
      python_name: shapevote._napari.samples:portrait
  widgets:
    - { command: shapevote.workbench, display_name: Workbench }
    - { command: shapevote.locate, display_name: Locate }
    - { command: shapevote.shape, display_name: Shape }
    - { command: shapevote.agreement, display_name: Agreement }
  readers:
    - command: shapevote.get_reader
      accepts_directories: true
      filename_patterns:
        ["*.dcm", "*.dicom", "*.ima", "*.mha", "*.mhd", "*.nrrd", "*.nhdr", "*.nii", "*.nii.gz",
         "*.mp4", "*.mov", "*.avi", "*.mkv", "*.webm", "*.pts", "*.mrk.json", "*.csv", "*.json",
         # DICOM files often have no suffix, or are named by their UID.
         "[!.]", "[!.][!.]", "[!.][!.][!.]", "[!.][!.][!.][!.]", "*[!.][!.][!.][!.][!.]", "*.*.*.*[0-9]"]
  writers:
    - command: shapevote.write_points
      display_name: landmarks
      layer_types: [points]
      filename_extensions: [.pts, .mrk.json, .csv, .json]
  sample_data:
    - { key: spine, display_name: Simulated DXA spine, command: shapevote.sample_spine }
    - { key: knee, display_name: Simulated knee with its landmarks, command: shapevote.sample_knee }
    - { key: portrait, display_name: Portrait, command: shapevote.sample_portrait }
  menus:
    napari/layers/annotate:
      - command: shapevote.workbench
      - command: shapevote.locate
    napari/layers/measure:
      - command: shapevote.shape
      - command: shapevote.agreement
