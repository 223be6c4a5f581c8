"""Run by test_shards.py on a host of its own: publishes events, and prints the stamps that each shard answered."""

import json
import sys
from pathlib import Path

from client import Client
from events import events_in_metres
from messages import cloud, stamp_of
from offline import EPOCH, SECOND
from scantrack_msgs.msg import TrackArray
from sensor_msgs.msg import PointCloud2

STAMPS = [EPOCH + index * SECOND // 10 for index in range(40)]

if __name__ == "__main__":
    with Client(Path(sys.argv[1])) as ros:
        shards = [ros.listen(TrackArray, f"/tracks_{index}") for index in range(2)]
        publisher, events = ros.publisher(PointCloud2, "/clusters", subscribers=2), events_in_metres()
        for index in range(2):
            ros.meet(f"/shard_{index}")
        for index, stamp in enumerate(STAMPS):
            publisher.publish(cloud(stamp, events[index % len(events)]))
        ros.wait(lambda: sum(map(len, shards)) >= len(STAMPS))
        # An event that is answered twice would show now.
        ros.pause(1)
        print(json.dumps([[stamp_of(answer) for answer in answers if answer.tracks] for answers in shards]))
