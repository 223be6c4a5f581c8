//! odometry_node's latency for a 2 MB cloud beside that of a node that only replies, and its memory over 10,000 scans.
//!
//! `source scripts/env; cargo bench --features ros --bench nodes [-- latency|memory]`

use anyhow::{Context, Result, ensure};
use futures::{FutureExt, Stream, StreamExt};
use r2r::diagnostic_msgs::msg::DiagnosticArray;
use r2r::nav_msgs::msg::{Odometry, Path};
use r2r::sensor_msgs::msg::{PointCloud2, PointField};
use r2r::{Node, Publisher, QosProfile};
use scantrack::cloud::Scan;
use scantrack::sim::lidar::{LidarConfig, LidarSimulator, Scene};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

const QOS: QosProfile = QosProfile::default();
const SPIN: Duration = Duration::from_millis(20);
const TIMEOUT: Duration = Duration::from_secs(30);
const LATENCY_SCANS: usize = 200;
/// Between two clouds, so that each meets an idle node.
const PAUSE: Duration = Duration::from_millis(20);
const MEMORY_SCANS: usize = 10_000;

fn main() -> Result<()> {
    let part = std::env::args().nth(1).filter(|argument| !argument.starts_with('-'));
    let mut node = Node::create(r2r::Context::create()?, "bench", "")?;
    match part.as_deref() {
        Some("reply") => only_reply(&mut node),
        Some("latency") => latency(&mut node),
        Some("memory") => memory(&mut node),
        _ => latency(&mut node).and_then(|()| memory(&mut node)),
    }
}

fn only_reply(node: &mut Node) -> Result<()> {
    let publisher = node.create_publisher("odom", QOS)?;
    let mut clouds = node.subscribe::<PointCloud2>("points", QOS)?;
    loop {
        let cloud = receive(node, &mut clouds)?;
        publisher.publish(&Odometry { header: cloud.header.clone(), ..Odometry::default() })?;
    }
}

fn latency(node: &mut Node) -> Result<()> {
    let mut config = LidarConfig::new(Scene::Street);
    (config.beams, config.columns) = (128, 1152);
    let lidar = LidarSimulator::new(config)?;
    let clouds: Vec<_> = (0..LATENCY_SCANS).map(|index| message(&lidar.scan(index))).collect();
    let mut reports = node.subscribe::<DiagnosticArray>("/diagnostics", QOS)?;
    let mut replier = Peer::start(node, Command::new(std::env::current_exe()?).arg("reply"), "/replier")?;
    let mut odometry = Peer::start(node, &mut odometry_node(), "/latency")?;

    let (mut bare, mut whole, mut compute) = (Vec::new(), Vec::new(), Compute::default());
    for cloud in &clouds {
        for (peer, times) in [(&mut replier, &mut bare), (&mut odometry, &mut whole)] {
            times.push(peer.ask(node, cloud)?.as_secs_f64() * 1e3);
            std::thread::sleep(PAUSE);
        }
        while let Some(Some(report)) = reports.next().now_or_never() {
            compute.add(&report)?;
        }
    }
    while compute.scans < LATENCY_SCANS as f64 {
        compute.add(&receive(node, &mut reports)?)?;
    }

    let megabytes = clouds.iter().map(|cloud| cloud.data.len()).sum::<usize>() as f64 / LATENCY_SCANS as f64 / 1e6;
    let [bare, whole] = [bare, whole].map(|times| times.iter().sum::<f64>() / LATENCY_SCANS as f64);
    let (backend, compute) = (compute.backend, compute.total_ms / compute.scans);
    println!("mean ms from publishing a {megabytes:.2} MB cloud to its pose, over {LATENCY_SCANS} clouds:");
    println!("  a node that only replies  {bare:.3}");
    println!("  odometry_node ({backend})  {whole:.3}, of which compute {compute:.3}");
    println!("  less compute, {:.2} times the reply", (whole - compute) / bare);
    Ok(())
}

fn memory(node: &mut Node) -> Result<()> {
    let mut config = LidarConfig::new(Scene::Street);
    (config.beams, config.columns) = (16, 256);
    config.length = 1.1 * MEMORY_SCANS as f64 * config.speed / config.rate;
    let lidar = LidarSimulator::new(config)?;
    // With listeners, so that the path and the local map are made.
    let _paths = node.subscribe::<Path>("/memory/path", QOS)?;
    let _maps = node.subscribe::<PointCloud2>("/memory/local_map", QOS)?;
    let mut odometry = Peer::start(node, &mut odometry_node(), "/memory")?;
    println!("odometry_node's resident memory:");
    for count in 1..=MEMORY_SCANS {
        odometry.ask(node, &message(&lidar.scan(count - 1)))?;
        if count % (MEMORY_SCANS / 10) == 0 {
            let status = std::fs::read_to_string(format!("/proc/{}/status", odometry.process.id()))?;
            let resident = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).context("no VmRSS")?;
            println!("  after {count:5} scans  {}", resident.trim());
        }
    }
    Ok(())
}

/// The one that `SCANTRACK_ODOMETRY_NODE` names, where the benchmark was built on another machine.
fn odometry_node() -> Command {
    Command::new(std::env::var_os("SCANTRACK_ODOMETRY_NODE").unwrap_or(env!("CARGO_BIN_EXE_odometry_node").into()))
}

/// A node in a process of its own, which answers `points` on `odom`.
struct Peer {
    process: Child,
    points: Publisher<PointCloud2>,
    poses: Box<dyn Stream<Item = Odometry> + Unpin>,
}

impl Peer {
    fn start(node: &mut Node, command: &mut Command, namespace: &str) -> Result<Self> {
        let peer = Self {
            poses: Box::new(node.subscribe(&format!("{namespace}/odom"), QOS)?),
            points: node.create_publisher(&format!("{namespace}/points"), QOS)?,
            process: command.args(["--ros-args", "-r", &format!("__ns:={namespace}")]).spawn()?,
        };
        let started = Instant::now();
        while peer.points.get_inter_process_subscription_count()? == 0 {
            ensure!(started.elapsed() < TIMEOUT, "the node in {namespace} did not start");
            node.spin_once(SPIN);
        }
        // Discovery has to match the other direction too.
        std::thread::sleep(Duration::from_millis(500));
        Ok(peer)
    }

    fn ask(&mut self, node: &mut Node, cloud: &PointCloud2) -> Result<Duration> {
        let started = Instant::now();
        self.points.publish(cloud)?;
        receive(node, &mut self.poses)?;
        Ok(started.elapsed())
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).ok();
    }
}

/// The compute time that a node's diagnostics add up to.
#[derive(Default)]
struct Compute {
    backend: String,
    scans: f64,
    total_ms: f64,
}

impl Compute {
    fn add(&mut self, report: &DiagnosticArray) -> Result<()> {
        for status in report.status.iter().filter(|status| status.name == "/latency/odometry_node") {
            let value = |key| status.values.iter().find(|pair| pair.key == key).map(|pair| &pair.value).context(key);
            let scans: f64 = value("processed")?.parse()?;
            self.total_ms += (scans - self.scans) * value("compute_ms")?.parse::<f64>()?;
            (self.scans, self.backend) = (scans, value("backend")?.clone());
        }
        Ok(())
    }
}

fn receive<T>(node: &mut Node, messages: &mut (impl Stream<Item = T> + Unpin)) -> Result<T> {
    let started = Instant::now();
    loop {
        if let Some(Some(message)) = messages.next().now_or_never() {
            return Ok(message);
        }
        ensure!(started.elapsed() < TIMEOUT, "no message came");
        node.spin_once(SPIN);
    }
}

fn message(scan: &Scan) -> PointCloud2 {
    let times = scan.cloud.times().expect("the simulator gives times");
    let records: Vec<_> = scan.cloud.points().iter().zip(times).map(|(&[x, y, z], &time)| [x, y, z, time]).collect();
    let field = |(name, offset): (&str, u32)| PointField {
        name: name.into(),
        offset,
        datatype: PointField::FLOAT32 as u8,
        count: 1,
    };
    let mut cloud = PointCloud2 {
        height: 1,
        width: records.len() as u32,
        fields: [("x", 0), ("y", 4), ("z", 8), ("time", 12)].map(field).into(),
        point_step: size_of::<[f32; 4]>() as u32,
        row_step: size_of_val(&records[..]) as u32,
        data: bytemuck::cast_slice(&records).to_vec(),
        ..PointCloud2::default()
    };
    cloud.header.stamp = r2r::Clock::to_builtin_time(&Duration::from_nanos(scan.stamp as u64));
    cloud.header.frame_id = "lidar".into();
    cloud
}
