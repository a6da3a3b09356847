"""Pi cameras through picamera2, and USB webcams through OpenCV.

Both libraries can block for good while opening, capturing or closing, and libcamera holds Python's global interpreter
lock while it does. picamera2 also leaks a descriptor each time that it fails to open. So these functions are for a
process that does nothing else, and a camera is closed by ending that process.
"""

from collections.abc import Callable

from firmware_bridge.base import HardwareError, Image

V4L2_BUFFERS = 4
CONTINUOUS_FOCUS = 2

Capture = Callable[[], Image]
"""Takes an RGB frame that is newer than the call."""


def open_pi_camera(index: int, size: tuple[int, int]) -> Capture:
    """A camera on the ribbon connector. It streams all the time, so exposure has settled when a frame is wanted."""
    try:
        from picamera2 import Picamera2
    except ImportError as error:
        raise HardwareError(
            "picamera2 is missing: install python3-picamera2 with apt, and use a venv with system packages"
        ) from error

    def capture() -> Image:
        with camera.captured_request(flush=True) as request:
            return request.make_array("main")

    if index >= len(Picamera2.global_camera_info()):
        raise HardwareError(f"There is no camera {index}: check its ribbon with rpicam-hello --list-cameras")
    camera = Picamera2(index)
    # For a small frame picamera2 would choose a mode that crops the sensor. The mode of half its size sees all of it.
    width, height = camera.sensor_resolution
    mode = (width // 2, height // 2) if size[0] <= width // 2 and size[1] <= height // 2 else (width, height)
    # libcamera names formats from the other end: BGR888 is R, G, B in memory.
    main = {"size": size, "format": "BGR888"}
    camera.configure(camera.create_video_configuration(main=main, sensor={"output_size": mode}))
    if "AfMode" in camera.camera_controls:
        camera.set_controls({"AfMode": CONTINUOUS_FOCUS})
    camera.start()
    return capture


def open_webcam(device: str, size: tuple[int, int]) -> Capture:
    """A camera on USB. A path under /dev/v4l/by-id stays the same when it is plugged in again."""
    import cv2

    def capture() -> Image:
        # The driver filled its buffers after the last read and then stopped, so they may be hours old.
        if all(video.grab() for _ in range(V4L2_BUFFERS)):
            ok, frame = video.read()
            if ok:  # OpenCV 4.11 gives a camera's own BGR frames as a single row of bytes.
                return frame.reshape(int(video.get(cv2.CAP_PROP_FRAME_HEIGHT)), -1, 3)[..., ::-1].astype("uint8")
        raise HardwareError(f"The webcam {device} has stopped: check its cable")

    video = cv2.VideoCapture(device, cv2.CAP_V4L2)
    if not video.isOpened():
        raise HardwareError(f"The webcam {device} cannot be opened: plug it in, and add this user to the video group")
    video.set(cv2.CAP_PROP_FRAME_WIDTH, size[0])
    video.set(cv2.CAP_PROP_FRAME_HEIGHT, size[1])
    video.set(cv2.CAP_PROP_BUFFERSIZE, V4L2_BUFFERS)
    capture()  # streaming, and with it automatic exposure, starts at the first read
    return capture


def explain(error: Exception) -> str:
    """One line for any error, as libcamera's bindings raise all sorts."""
    if isinstance(error, HardwareError):
        return str(error)
    cause = " ".join(str(error).split()) or type(error).__name__
    return f"The camera failed ({cause}): check its cable, and that no other program is using it"
