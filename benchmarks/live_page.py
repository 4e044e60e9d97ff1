"""How far behind the live page is on a slow link, and how soon a driven robot stops when the link dies."""

import argparse
import contextlib
import http.client
import json
import socket
import threading
import time
from typing import Any
from urllib.parse import urlsplit

import numpy as np

from runtime.cli.common import print_json
from runtime.errors import import_extra
from runtime.ground.console.live import LivePage
from runtime.launch import open_life
from runtime.loop.life import Observer
from runtime.loop.record import Record
from runtime.service.feed import Feed

PIECE_BYTES = 1400
OVERHEAD = 1.08  # for ssh, TCP and IP


class SlowLink:
    """Passes bytes both ways at a fixed rate. Once silenced it loses them, and neither end is told."""

    def __init__(self, bits_per_s: float) -> None:
        (self.robot, inner), (outer, self.watcher) = socket.socketpair(), socket.socketpair()
        self.bytes_passed, self.silent, self._bits_per_s = 0, False, bits_per_s
        for ends in ((inner, outer), (outer, inner)):
            threading.Thread(target=self._pass, args=ends, daemon=True).start()

    def _pass(self, source: socket.socket, sink: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while data := source.recv(PIECE_BYTES):
                time.sleep(8 * OVERHEAD * len(data) / self._bits_per_s)
                self.bytes_passed += len(data)
                if not self.silent:
                    sink.sendall(data)


def post(url: str, **request: Any) -> Any:
    address = urlsplit(url)
    with contextlib.closing(http.client.HTTPConnection(address.netloc)) as connection:
        connection.request("POST", address.path, json.dumps(request))
        return json.load(connection.getresponse())


def _ages(url: str, seconds: float) -> dict[str, Any]:
    """The age that each view has reached when the next one comes, which is its worst."""
    view, ages_s, until_s = post(url + "view"), [], time.monotonic() + seconds
    while (asked_s := time.monotonic()) < until_s:
        shown, view = view, post(url + "view", since_s=view["now_s"])
        if shown["life"] and shown["life"]["camera_age_s"] is not None:
            waited_s = time.monotonic() - asked_s
            ages_s.append([shown["life"][key] + waited_s for key in ("age_s", "camera_age_s")])
    figures = np.quantile(ages_s, [0.5, 0.99, 1.0], axis=0).round(3).T.tolist()
    return {
        name: dict(zip(("median", "p99", "max"), row, strict=True))
        for name, row in zip(("page_age_s", "camera_age_s"), figures, strict=True)
    }


def _stop_s(url: str, link: SlowLink, moved_s: list[float], period_s: float) -> float:
    """Turn on the spot, and go on sending orders after the link has died."""
    for count in range(40):
        if count == 20:
            link.silent, cut_s = True, time.monotonic()
        post(url + "order", action="drive", turn=0.6, seen_s=post(url + "view")["life"]["seen_s"])
        time.sleep(0.06)
    return round(moved_s[-1] + period_s - cut_s, 3)


def _showing(video: str, observe: Observer) -> Observer:
    """A real camera's frames compress far less than the simulator's, so they take their place."""
    capture, frames = import_extra("cv2", "camera").VideoCapture(video), list[Any]()
    while (frame := capture.read()[1]) is not None and len(frames) < 300:
        frames.append(frame[..., ::-1])

    def show(record: Record) -> None:
        observe(record._replace(readings=record.readings._replace(frame=frames[record.tick % len(frames)])))

    return show


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--profile", default="scout")
    parser.add_argument("--scenario", default="offices")
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--mbit", type=float, default=1)
    parser.add_argument("--video", help="send this video's frames for the camera's")
    args = parser.parse_args()
    launch = open_life(args.profile, scenario=args.scenario, mode="reflex", realtime=True)
    link, feed, moved_s = SlowLink(1e6 * args.mbit), Feed(launch), [0.0]

    def note_motion(record: Record) -> None:
        if record.command.any():
            moved_s[0] = time.monotonic()

    def operate(page: LivePage) -> None:
        try:
            began_s, figures = time.monotonic(), _ages(page.url, args.seconds)
            figures["mbit_used"] = round(8e-6 * link.bytes_passed / (time.monotonic() - began_s), 2)
            figures["stop_s"] = _stop_s(page.url, link, moved_s, launch.life.profile.period_s)
            print_json({**figures, "missed_deadlines": launch.life.summary.missed_deadlines})
        finally:
            launch.life.end()

    if args.video:
        launch.life.observers[:] = [_showing(args.video, observe) for observe in launch.life.observers]
    launch.life.observers.append(note_motion)
    feed.add(link.robot)
    with LivePage(launch.setting) as page, feed.running():
        ends = link.watcher.makefile("rb"), link.watcher.makefile("wb", 0)
        threading.Thread(target=page.follow, args=ends, daemon=True).start()
        threading.Thread(target=operate, args=(page,), daemon=True).start()
        launch.live()


if __name__ == "__main__":
    main()
