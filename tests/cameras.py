"""Frames that tell their own number, in files and from servers on this machine."""

import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import cv2
import numpy as np


def numbered(number, shape=(48, 64)):
    return np.full((*shape, 3), 2 * number, np.uint8)


def number_of(frame):
    return round(frame.mean() / 2)


def jpeg(number, shape=(48, 64)):
    return cv2.imencode(".jpg", numbered(number, shape))[1].tobytes()


def write_numbered(file, frames, codec="MJPG", fps=12):
    frames = [numbered(frame) if isinstance(frame, int) else frame for frame in frames]
    writer = cv2.VideoWriter(str(file), cv2.VideoWriter.fourcc(*codec), fps, frames[0].shape[1::-1])
    for frame in frames:
        writer.write(frame)
    writer.release()
    return file


@contextmanager
def serving(respond):
    served = SimpleNamespace(done=threading.Event(), hung_up=threading.Event())

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            respond(self, served)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *_: served.hung_up.set()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        served.host = f"127.0.0.1:{server.server_port}"
        served.url = f"http://{served.host}/video"
        try:
            yield served
        finally:
            served.done.set()
            server.shutdown()


def camera(jpegs, interval_s=0.003, then_stall=False, announce=len):
    """A Motion JPEG camera."""

    def respond(request, served):
        request.send_response(200)
        request.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
        request.end_headers()
        for data in jpegs:
            head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {announce(data)}\r\n\r\n"
            request.wfile.write(head.encode() + data + b"\r\n")
            time.sleep(interval_s)
        if then_stall:
            served.done.wait(30)

    return serving(respond)


def web_file(content, sent=None):
    def respond(request, _):
        request.send_response(200)
        request.send_header("Content-Length", str(len(content)))
        request.end_headers()
        request.wfile.write(content[:sent])

    return serving(respond)
