import os

# OpenCV reads this at its first use of FFmpeg, which here is a test writing a video and not the product reading one.
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
