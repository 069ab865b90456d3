"""Capturing and drawing video."""

import os

# OpenCV reads these once, so they are set before it is imported. Without the first, Windows can take 20 s to
# open a camera. The others stop pages of decoder warnings, since each fault gets a line of ours.
os.environ.setdefault("OPENCV_VIDEOIO_MSMF_ENABLE_HW_TRANSFORMS", "0")
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
