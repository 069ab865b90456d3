"""Settings for a process that is shapevote's own: its command, its window or one of its workers."""

import os
import sys
import warnings


def quieten_libraries() -> None:
    """Stop other libraries from printing about damaged files, since each fault gets a line of ours.

    None has a switch for one call or thread, so a program that imports shapevote keeps its own settings.
    """
    # pydicom warns of each breach of the standard, often quoting a name or an id.
    noisy = r"(pydicom|highdicom)\.|PIL\.(Tiff|Jpeg)ImagePlugin"
    warnings.filterwarnings("ignore", category=UserWarning, module=noisy)
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
    if cv2 := sys.modules.get("cv2"):  # it has read its variable already
        cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
