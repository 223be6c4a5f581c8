"""An IMU and wheel odometry reach the estimator alike from files and from every kind of bag, or say why not."""

import json

import numpy as np
import pytest
from bag_writers import WRITERS, Cloud, Imu, LivoxCloud, Transform, Wheels, write_mcap
from offline import EPOCH, SAMPLE, SECOND, XYZ, Odometry, fail, read_kitti, read_sequence, recast, succeed, write_folder
from scipy.interpolate import CubicSpline
from scipy.spatial.transform import Rotation, RotationSpline

GRAVITY = 9.80665


def matrix(position, turn):
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = Rotation.from_rotvec(turn).as_matrix(), position
    return pose


def parts(pose):
    return pose[:3, 3], Rotation.from_matrix(pose[:3, :3]).as_quat()


LIDAR_FROM_IMU = matrix([0.1, -0.05, -0.08], [0, 0, np.pi])
BASE_FROM_LIDAR = matrix([0.9, -0.2, 1.4], [0.3, -0.1, 1.2])
TRUTH = read_kitti(SAMPLE / "poses.txt")
TIMES = np.loadtxt(SAMPLE / "times.txt")
TF = [Transform(0, "lidar", "imu", *parts(LIDAR_FROM_IMU)), Transform(0, "base_link", "lidar", *parts(BASE_FROM_LIDAR))]


def seconds(stamp):
    return f"{stamp // SECOND}.{stamp % SECOND:09}"


def imu_messages(lidar_from_imu=LIDAR_FROM_IMU, unit=1.0, **options):
    """What an IMU measures along a spline through the sample's true poses, with gravity along their -z."""
    poses, times = TRUTH @ lidar_from_imu, np.arange(-10, 180) / 100
    turns = RotationSpline(TIMES, Rotation.from_matrix(poses[:, :3, :3]))
    forces = turns(times).inv().apply(CubicSpline(TIMES, poses[:, :3, 3])(times, 2) + [0, 0, GRAVITY]) / unit
    samples = zip(times, turns(times, 1), forces, strict=True)
    return [Imu(EPOCH + round(time * SECOND), rate, force, **options) for time, rate, force in samples]


def write_imu(path, messages, order=range(7)):
    rows = [["time", "wx", "wy", "wz", "ax", "ay", "az"]]
    rows += [[seconds(message.stamp), *map(str, [*message.rate, *message.force])] for message in messages]
    path.write_text("".join(",".join(row[column] for column in order) + "\n" for row in rows))
    return path


def write_extrinsic(path, digits="%.17g"):
    np.savetxt(path, np.linalg.inv(LIDAR_FROM_IMU), digits)
    return path


def recorded(drive, *others, wrap=Cloud):
    return sorted([*(wrap(*scan) for scan in drive), *others], key=lambda message: message.stamp)


def warnings(result):
    return [line for line in result.log.splitlines() if "WARN" in line]


@pytest.fixture(scope="module")
def drive():
    return read_sequence(SAMPLE, 15)


@pytest.fixture
def folder(tmp_path, drive):
    return write_folder(tmp_path / "drive/scans", drive)


@pytest.fixture(scope="module")
def alone(tmp_path_factory, drive):
    root = tmp_path_factory.mktemp("alone")
    return Odometry(write_folder(root / "scans", drive), root / "out")


@pytest.fixture(scope="module")
def fused(tmp_path_factory, drive):
    root = tmp_path_factory.mktemp("fused")
    write_imu(root / "imu.csv", imu_messages())
    write_extrinsic(root / "imu_from_lidar.txt")
    return Odometry(write_folder(root / "scans", drive), root / "out")


def test_the_files_beside_the_scans_are_found_and_reported(alone, fused):
    report = fused.summary["imu"]
    assert report["source"].endswith("imu.csv") and report["scans_used"] >= 13 and not warnings(fused)
    np.testing.assert_allclose(report["gravity_direction"], [0, 0, -1], atol=0.05)
    np.testing.assert_allclose(fused.poses, TRUTH[:15], atol=0.1)
    np.testing.assert_allclose(fused.poses[0], np.eye(4), atol=1e-9)
    assert alone.summary["imu"] is None and not np.array_equal(fused.poses, alone.poses)
    assert "imu.csv: used for" in fused.stdout


def test_the_flags_name_other_files_or_none(tmp_path, folder, alone, fused):
    (folder / "imu.csv").write_text("not read")
    assert np.array_equal(Odometry(folder, tmp_path / "out", "--imu", "off").poses, alone.poses)
    table = write_imu(tmp_path / "force_first.csv", imu_messages(), order=[4, 5, 6, 0, 1, 2, 3])
    flags = ["--imu", table, "--imu-from-lidar", write_extrinsic(tmp_path / "mount.txt", "%.6f")]
    np.testing.assert_allclose(Odometry(folder, tmp_path / "out", *flags).poses, fused.poses, atol=2e-3)


@pytest.mark.parametrize(
    "header",
    [
        "# t acc_x acc_y acc_z gyro_x gyro_y gyro_z",
        "Drive 7\nTime [s],ax [m/s2],ay [m/s2],az [m/s2],gx [rad/s],gy [rad/s],gz [rad/s]",
        ",".join(["stamp", *(f"{it}.{axis}" for it in ("linear_acceleration", "angular_velocity") for axis in "xyz")]),
    ],
)
def test_the_header_gives_the_order_in_any_usual_names(tmp_path, folder, fused, header):
    table = write_imu(folder / "imu.csv", imu_messages(), order=[0, 4, 5, 6, 1, 2, 3])
    table.write_text("\n".join([header, *table.read_text().splitlines()[1:]]))
    write_extrinsic(folder / "imu_from_lidar.txt")
    assert np.array_equal(Odometry(folder, tmp_path / "out").poses, fused.poses)


@pytest.mark.parametrize(
    "kind", ["mcap-zstd-chunks", "mcap-zstd-file", "mcap-zstd-messages", "sqlite-big-endian-cdr", "ros1"]
)
def test_a_bag_with_one_imu_and_tf_needs_no_flag(tmp_path, drive, fused, kind):
    result = Odometry(WRITERS[kind](tmp_path, recorded(drive, *imu_messages()) + TF), tmp_path / "out")
    assert result.summary["imu"]["source"] == "/imu" and not warnings(result)
    np.testing.assert_allclose(result.poses, fused.poses, atol=2e-3)


def test_it_does_not_matter_how_far_apart_the_topics_are_recorded(tmp_path, drive):
    samples, clouds = imu_messages(), recorded(drive)
    # More than waits in memory, so that the IMU is left to read the bag by itself.
    earlier = [
        Imu(samples[0].stamp - index * 10_000_000, [0, 0, 0], samples[0].force) for index in range(34_000, 0, -1)
    ]
    orders = [recorded(drive, *samples), clouds + samples, earlier + samples + clouds]
    first, *others = (Odometry(write_mcap(tmp_path, order + TF), tmp_path / "out") for order in orders)
    assert first.summary["imu"] and all(np.array_equal(first.poses, other.poses) for other in others)


def test_the_imu_is_kept_through_a_step_back_of_the_common_clock(tmp_path, drive):
    messages = recorded(drive, *imu_messages())
    for message in messages:
        message.stamp -= 37 * SECOND * (message.stamp >= drive[7][0])
    result = Odometry(write_mcap(tmp_path, messages + TF), tmp_path / "out")
    assert result.summary["imu"]["scans_used"] >= 11 and result.summary["imu"]["fault"] is None
    np.testing.assert_allclose(result.poses, TRUTH[:15], atol=0.2)


def test_a_livox_needs_neither_tf_nor_a_unit(tmp_path, drive):
    samples = imu_messages(matrix([0.011, 0.0233, -0.0441], [0, 0, 0]), GRAVITY, frame="livox_frame")
    result = Odometry(write_mcap(tmp_path, recorded(drive, *samples, wrap=LivoxCloud)), tmp_path / "out")
    assert "Mid-360" in result.log and result.summary["imu"]["scans_used"] >= 13 and not warnings(result)
    np.testing.assert_allclose(result.poses, TRUTH[:15], atol=0.1)


def test_an_imu_that_cannot_be_placed_or_chosen_gets_one_warning(tmp_path, drive, folder, alone):
    def assert_alone(source, cause):
        result = Odometry(source, tmp_path / "out")
        (warning,) = warnings(result)
        assert cause in warning and result.summary["imu"] is None and np.array_equal(result.poses, alone.poses)

    write_imu(folder / "imu.csv", imu_messages())
    assert_alone(folder, "--imu-from-lidar")
    assert_alone(write_mcap(tmp_path, recorded(drive, *imu_messages())), "no transform links `imu` and `lidar`")
    bag = write_mcap(tmp_path, recorded(drive, *imu_messages(), *imu_messages(topic="/other")) + TF)
    assert_alone(bag, "several IMU topics (/imu, /other)")
    assert Odometry(bag, tmp_path / "out", "--imu", "other").summary["imu"]["source"] == "/other"
    assert "/other (sensor_msgs/msg/Imu)" in fail("odometry", bag, "--out", tmp_path / "out", "--imu", "/typo")


@pytest.mark.parametrize(
    ("line", "text", "cause"),
    [
        (1, "t,p,q,r,ax,ay,az", "must name time,wx,wy,wz,ax,ay,az"),
        (1, "# t,ax,ay,az,p,q,r", "must name time,wx,wy,wz,ax,ay,az"),
        (2, "1700000000,3;0;0;0;0;0;9,8", "write decimals with a point"),
        (40, "connection lost", "expected 7 values"),
        (40, "1700000000.3,0,0,0,0,0", "expected 7 values"),
        (191, "1700000001.8,0,0,zero,0,0,9.8", "`zero` is not a number"),
        (2, "1700000000000000000,0,0,0,0,0,9.8", "is not a time in seconds"),
    ],
)
def test_a_malformed_table_is_an_error_with_its_line(tmp_path, folder, line, text, cause):
    table = write_imu(folder / "imu.csv", imu_messages())
    lines = table.read_text().splitlines()
    lines[line - 1] = text
    table.write_text("\n".join(lines))
    message = fail("odometry", folder, "--out", tmp_path / "out")
    assert f"imu.csv: line {line}: " in message and cause in message


def test_gravity_and_covariances_are_those_of_the_base_frame(tmp_path, drive):
    bag = write_mcap(tmp_path, recorded(drive, *imu_messages()) + TF)
    sensor, base = Odometry(bag, tmp_path / "sensor"), Odometry(bag, tmp_path / "base", "--base-frame", "base_link")
    down = BASE_FROM_LIDAR[:3, :3] @ sensor.summary["imu"]["gravity_direction"]
    np.testing.assert_allclose(base.summary["imu"]["gravity_direction"], down, atol=0.02)

    of_sensor, of_base = (
        np.loadtxt(tmp_path / name / "covariances.txt").reshape(-1, 6, 6) for name in ("sensor", "base")
    )
    assert len(of_base) == len(drive) and not of_base[0].any() and (np.linalg.eigvalsh(of_base[1:]) > 0).all()

    # Before the corner, in which each run learns its own noise.
    scan = 10

    def base_step(error):
        step = np.linalg.inv(sensor.poses[scan - 1]) @ sensor.poses[scan]
        step[:3, 3] += error[:3]
        step[:3, :3] = Rotation.from_rotvec(error[3:]).as_matrix() @ step[:3, :3]
        return BASE_FROM_LIDAR @ step @ np.linalg.inv(BASE_FROM_LIDAR)

    true, moved = base_step(np.zeros(6)), np.array([base_step(error) for error in 1e-6 * np.eye(6)])
    turns = Rotation.from_matrix(moved[:, :3, :3] @ true[:3, :3].T).as_rotvec()
    jacobian = np.c_[moved[:, :3, 3] - true[:3, 3], turns].T / 1e-6
    ratios = np.linalg.eigvals(np.linalg.solve(jacobian @ of_sensor[scan] @ jacobian.T, of_base[scan])).real
    assert 0.6 < ratios.min() and ratios.max() < 1.6


def test_slam_and_localize_take_the_imu_too(tmp_path, drive):
    bag = write_mcap(tmp_path, recorded(drive, *imu_messages()) + TF)
    succeed("slam", bag, "--out", tmp_path / "map", "--base-frame", "base_link")
    found = json.loads(succeed("localize", bag, "--map", tmp_path / "map", "--out", tmp_path / "out", "--json").stdout)
    # The map's frame is the base's first pose, while odometry's is here the lidar's.
    np.testing.assert_allclose(found["imu"]["gravity_direction"], BASE_FROM_LIDAR[:3, :3] @ [0, 0, -1], atol=0.07)


def bare_corridor():
    """Twelve scans of a corridor without end, in which nothing shows that the lidar moves along x."""
    rng, scans = np.random.default_rng(0), []
    for index in range(12):
        rays = Rotation.random(6000, rng).apply([1, 0, 0])
        ranges = (np.array([1.5, 1.2]) / np.abs(rays[:, 1:])).min(axis=1) + rng.normal(0, 0.005, len(rays))
        points = (rays * ranges[:, None])[ranges < 20]
        scans.append(
            (
                EPOCH + index * SECOND // 10,
                recast(np.zeros(len(points), XYZ), XYZ, **dict(zip("xyz", points.T, strict=True))),
            )
        )
    return scans


def test_a_degenerate_scene_is_said_and_a_prior_carries_the_pose_through_it(tmp_path):
    scans = bare_corridor()
    folder = write_folder(tmp_path / "scans", scans)
    result = Odometry(folder, tmp_path / "out")
    assert len(result.summary["degenerate_scans"]) >= 10 and result.summary["prior"] is None
    assert result.log.count("the scene is degenerate") == 1 and "degenerate" in result.stdout

    stamps = EPOCH + np.arange(-5, 65) * SECOND // 50
    lidar = np.array([matrix([2 * (stamp - EPOCH) / SECOND, 0, 0], [0, 0, 0]) for stamp in stamps])
    base = matrix([5, 6, 0], [0, 0, 1]) @ lidar @ np.linalg.inv(BASE_FROM_LIDAR)
    for name, poses, late in [("lidar.txt", lidar, 0), ("base.txt", base, 0), ("late.txt", lidar, 99 * SECOND)]:
        rows = [
            [seconds(stamp + late), *np.concatenate(parts(pose))] for stamp, pose in zip(stamps, poses, strict=True)
        ]
        np.savetxt(tmp_path / name, rows, "%s")
    wheels = [Wheels(int(stamp), *parts(pose)) for stamp, pose in zip(stamps, base, strict=True)]
    travelled = matrix([2.2, 0, 0], [0, 0, 0])
    in_base = BASE_FROM_LIDAR @ travelled @ np.linalg.inv(BASE_FROM_LIDAR)
    bag = WRITERS["mcap"](tmp_path, recorded(scans, *wheels) + TF)
    for source, flags, end in [
        (folder, [tmp_path / "lidar.txt"], travelled),
        (bag, ["/wheels"], travelled),
        (WRITERS["ros1"](tmp_path, recorded(scans, *wheels) + TF), ["/wheels"], travelled),
        (bag, [tmp_path / "base.txt", "--base-frame", "base_link"], in_base),
    ]:
        result = Odometry(source, tmp_path / "out", "--prior", *flags)
        assert result.summary["prior"]["scans_used"] == 11
        np.testing.assert_allclose(result.poses[-1], end, atol=0.1)

    assert "no scan used this prior" in Odometry(folder, tmp_path / "out", "--prior", tmp_path / "late.txt").log
    result = Odometry(write_mcap(tmp_path, recorded(scans, *wheels)), tmp_path / "out", "--prior", "/wheels")
    assert result.log.count("no transform links `base_link` and `lidar`") == 1
    assert "have no times" in fail("odometry", folder, "--out", tmp_path / "out", "--prior", SAMPLE / "poses.txt")
    prior = tmp_path / "out/poses_tum.txt"
    assert "would replace this input" in fail("odometry", folder, "--out", tmp_path / "out", "--prior", prior)
