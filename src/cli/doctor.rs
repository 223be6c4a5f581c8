//! `scantrack doctor`: what this machine has, and whether it computes correctly.

mod pipelines;
mod textures;

use crate::gpu::{DeviceInfo, Gpu};
use crate::{Backend, Result};
use serde::Serialize;
use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;
use tracing::subscriber::{NoSubscriber, with_default};

#[derive(clap::Args)]
pub(super) struct Args {
    /// A PNG, BMP or TIFF to copy through the textures [default: a built-in image]
    #[arg(long, value_name = "FILE")]
    image: Option<PathBuf>,
    /// What to check; with cuda, having no GPU is a failure
    #[arg(long, default_value_t)]
    backend: Backend,
    /// CPU threads [default: all cores]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

/// What a check that ran to its end found.
struct Finding {
    passed: bool,
    time: Duration,
    detail: String,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Ok,
    Failed,
    Skipped,
}

#[derive(Serialize)]
struct Check {
    name: &'static str,
    status: Status,
    ms: Option<f64>,
    detail: String,
}

#[derive(Serialize)]
struct Report {
    device: Option<&'static DeviceInfo>,
    /// Why there is no device, and what to do about it.
    no_gpu: Option<String>,
    remedy: Option<&'static str>,
    backend: Backend,
    threads: usize,
    checks: Vec<Check>,
}

pub(super) fn run(args: Args) -> anyhow::Result<()> {
    rayon::ThreadPoolBuilder::new().num_threads(args.threads.map_or(0, usize::from)).build_global()?;
    let image = textures::test_image(args.image.as_deref())?;
    let device = Gpu::probe();
    let gpu = if device.is_ok() && args.backend != Backend::Cpu { Some(Gpu::open()?) } else { None };
    let backend = if gpu.is_some() { Backend::Cuda } else { Backend::Cpu };
    // Each pipeline would log its back end, which the report already names.
    let checks = with_default(NoSubscriber::new(), || {
        vec![
            Check::new("1D texture", gpu.as_ref().map(textures::linear)),
            Check::new("2D texture", gpu.as_ref().map(|gpu| textures::image(gpu, &image))),
            Check::new("3D texture", gpu.as_ref().map(|gpu| textures::two_slices(gpu, &image))),
            Check::new("registration", Some(pipelines::registration(backend))),
            Check::new("track search", Some(pipelines::tracks(backend))),
        ]
    });
    let report = Report {
        device: device.ok(),
        no_gpu: device.err().map(|missing| missing.cause.clone()),
        remedy: device.err().map(|missing| missing.remedy),
        backend,
        threads: rayon::current_num_threads(),
        checks,
    };
    if args.json {
        writeln!(io::stdout(), "{}", serde_json::to_string(&report)?)?;
    } else {
        report.print(&mut io::stdout())?;
    }
    if args.backend == Backend::Cuda {
        Gpu::open()?;
    }
    report.verdict()
}

impl Check {
    /// `None` is a check that needs the GPU, when that is not in use.
    fn new(name: &'static str, outcome: Option<Result<Finding>>) -> Self {
        match outcome {
            None => Self { name, status: Status::Skipped, ms: None, detail: "needs the GPU".into() },
            Some(Err(error)) => Self { name, status: Status::Failed, ms: None, detail: error.to_string() },
            Some(Ok(Finding { passed, time, detail })) => {
                let status = if passed { Status::Ok } else { Status::Failed };
                Self { name, status, ms: Some(time.as_secs_f64() * 1e3), detail }
            }
        }
    }
}

impl Report {
    fn print(&self, out: &mut dyn Write) -> io::Result<()> {
        if let Some(DeviceInfo { name, driver, capability, multiprocessors }) = self.device {
            writeln!(out, "driver:  NVIDIA, for CUDA up to {}.{}", driver.0, driver.1)?;
            let (major, minor) = capability;
            writeln!(out, "device:  {name}, compute capability {major}.{minor}, {multiprocessors} multiprocessors")?;
        }
        if let Some((cause, remedy)) = self.no_gpu.as_ref().zip(self.remedy) {
            writeln!(out, "no GPU:  {cause}\nremedy:  {remedy}")?;
        }
        writeln!(out, "backend: {} ({} CPU threads)\n", self.backend, self.threads)?;
        self.checks.iter().try_for_each(|Check { name, status, ms, detail }| {
            let status = match status {
                Status::Ok => "ok",
                Status::Failed => "FAILED",
                Status::Skipped => "skipped",
            };
            let time = ms.map(|ms| format!("{ms:.2} ms")).unwrap_or_default();
            writeln!(out, "{name:<13} {status:<7} {time:>10}  {detail}")
        })
    }

    fn verdict(&self) -> anyhow::Result<()> {
        let failed = self.checks.iter().filter(|check| check.status == Status::Failed);
        let names: Vec<_> = failed.map(|check| check.name).collect();
        let remedy = if self.backend == Backend::Cuda { "; use --backend cpu until the GPU passes" } else { "" };
        anyhow::ensure!(names.is_empty(), "these checks failed: {}{remedy}", names.join(", "));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mismatch_or_a_fault_fails_the_command_and_a_skip_does_not() {
        let verdict = |outcome| {
            let checks = vec![Check::new("1D texture", outcome)];
            Report { device: None, no_gpu: None, remedy: None, backend: Backend::Cuda, threads: 1, checks }.verdict()
        };
        let finding = |passed| Some(Ok(Finding { passed, time: Duration::ZERO, detail: String::new() }));
        assert!(verdict(finding(true)).is_ok() && verdict(None).is_ok());
        assert!(verdict(finding(false)).unwrap_err().to_string().contains("1D texture"));
        assert!(verdict(Some(Err(crate::Error::Cuda("lost".into())))).is_err());
    }
}
