import array

import numpy as np
from events import CENTIMETRE, EVENTS, events_in_metres
from messages import cloud, points_of, positions, stamp_of, vector_of
from numpy.testing import assert_allclose, assert_array_equal
from offline import recast, succeed
from scantrack_msgs.msg import DecayArray, TrackArray, TrackDetailsArray, VertexArray
from sensor_msgs.msg import PointCloud2
from visualization_msgs.msg import Marker, MarkerArray

# From the command's unit for PANDA to the message's.
TO_SI = {"charge": 1, "pt": 1, "phi0": 1, "kappa": 1 / CENTIMETRE, "d0": CENTIMETRE, "z0": CENTIMETRE, "tan_lambda": 1}


def start(ros, **parameters):
    answers = ros.listen(TrackArray, "tracks")
    ros.start("tracks_node", detector="panda", **parameters)
    return ros.publisher(PointCloud2, "clusters"), answers


def test_a_burst_of_events_gives_the_offline_tracks_in_order_and_in_si_units(ros, tmp_path):
    succeed("tracks", EVENTS, "--detector", "panda", "--backend", "cpu", "--out", tmp_path)
    tracks, clusters = (
        np.genfromtxt(tmp_path / name, delimiter=",", names=True) for name in ("tracks.csv", "clusters.csv")
    )
    publisher, answers = start(ros)
    sent = [cloud(1000 + index, event, "tpc") for index, event in enumerate(events_in_metres())]
    for message in sent:
        publisher.publish(message)
    ros.wait(lambda: len(answers) == len(sent))

    assert [answer.header for answer in answers] == [message.header for message in sent]
    for event, answer in zip(np.unique(clusters["event"]), answers, strict=True):
        expected, labels = tracks[tracks["event"] == event], clusters[clusters["event"] == event]["track"]
        assert len(answer.tracks) == len(expected) > 0 and answer.problem == ""
        for track, row in zip(answer.tracks, expected, strict=True):
            actual = [getattr(track, name) for name in TO_SI]
            assert_allclose(actual, [row[name] * scale for name, scale in TO_SI.items()], rtol=1e-3, atol=1e-4)
            assert sorted(track.clusters) == list(np.flatnonzero(labels == row["track"]))
            assert track.ndf == row["ndf"]


def test_details_vertices_and_decays_equal_the_offline_tables(ros, tmp_path):
    succeed("tracks", EVENTS, "--detector", "panda", "--backend", "cpu", "--out", tmp_path)
    tracks, vertices, decays = (
        np.genfromtxt(tmp_path / f"{name}.csv", delimiter=",", names=True) for name in ("tracks", "vertices", "decays")
    )
    kinds = {"track_details": TrackDetailsArray, "vertices": VertexArray, "decays": DecayArray}
    details, places, pairs = (ros.listen(kind, topic) for topic, kind in kinds.items())
    publisher, _ = start(ros)
    events = events_in_metres()
    for index, event in enumerate(events):
        publisher.publish(cloud(1000 + index, event, "tpc"))
    ros.wait(lambda: len(details) == len(places) == len(pairs) == len(events))

    sent = [(it.good, it.vertex, it.mass, it.momentum.z, it.length) for answer in details for it in answer.tracks]
    written = [tracks["good"], tracks["vertex"], tracks["mass"], tracks["pz"], tracks["length"] * CENTIMETRE]
    assert_allclose(sent, np.transpose(written), rtol=2e-3, atol=1e-4)
    heights = [it.position.z for answer in places for it in answer.vertices]
    assert_allclose(heights, vertices["z"] * CENTIMETRE, atol=1e-5)
    assert_allclose([it.mass_k0s for answer in pairs for it in answer.decays], decays["mass_k0s"], rtol=2e-3)
    assert len(heights) >= len(events) and len(decays) > 1


def test_each_clusters_errors_count_however_their_fields_are_spelled(ros):
    publisher, answers = start(ros)
    event = events_in_metres()[0]

    def answer(names, metres):
        fields = [*event.dtype.descr, *((name, "<f4") for name in names)]
        message = cloud(len(answers), recast(event, fields, **dict.fromkeys(names, metres)))
        return ros.ask(publisher, message, answers)

    narrow, wide = (answer(["sigma_rphi", "sigma_z"], metres) for metres in (0.01, 0.02))
    assert answer(["xyErr", "zErr"], 0.02).tracks == wide.tracks
    ratio = np.median([track.chi2 for track in narrow.tracks]) / np.median([track.chi2 for track in wide.tracks])
    assert 3.5 < ratio < 4.5
    assert "`err_z_mm` is in mm" in answer(["err_xy", "err_z_mm"], 20).problem
    assert "the detector's errors are used" not in ros.lasting[0].log
    assert answer(["sigma_z"], 0.02).tracks == answer(["sigma_z"], 0.01).tracks
    assert ros.lasting[0].log.count("the detector's errors are used, not `sigma_z`") == 1


def test_markers_and_labels_show_the_tracks(ros):
    markers, labelled = ros.listen(MarkerArray, "track_markers"), ros.listen(PointCloud2, "labelled_clusters")
    publisher, answers = start(ros)
    event = events_in_metres()[0]
    answer = ros.ask(publisher, cloud(5, event, "tpc"), answers)
    ros.wait(lambda: markers and labelled)

    clear, *lines = markers[0].markers
    labels = points_of(labelled[0])
    assert clear.action == Marker.DELETEALL and labelled[0].header == answer.header
    assert_array_equal(positions(labels), positions(event))
    for index, (track, line) in enumerate(zip(answer.tracks, lines, strict=True)):
        assert sorted(track.clusters) == list(np.flatnonzero(labels["track"] == index))
        assert_allclose(vector_of(line.points[0]), positions(event)[track.clusters[0]], atol=0.005)


def test_empty_and_malformed_events_are_answered_too(ros):
    publisher, answers = start(ros, field=0.0)
    event = events_in_metres()[0]
    truncated = cloud(3, event)
    truncated.data = array.array("B", bytes(10))
    messages = [PointCloud2(), cloud(1, event[:0]), cloud(2, np.full(50, np.nan, event.dtype)), truncated]
    for message in messages:
        answer = ros.ask(publisher, message, answers)
        assert (stamp_of(answer), answer.tracks) == (stamp_of(message), [])
        assert ("the data holds 10" in answer.problem) if message is truncated else answer.problem == ""

    straight = np.zeros(50, event.dtype)
    straight["x"], straight["z"] = np.linspace(0.16, 0.41, 50), np.linspace(0.08, 0.205, 50)
    (track,) = ros.ask(publisher, cloud(4, straight), answers).tracks
    assert track.charge == 0 and np.isnan(track.pt)
    assert_allclose([track.phi0, track.kappa, track.d0, track.z0, track.tan_lambda], [0, 0, 0, 0, 0.5], atol=1e-3)
