//! `scantrack simulate tpc`.

use super::out_folder::OutFolder;
use super::progress;
use crate::io::atomic::{PendingFile, commit};
use crate::io::tpc::load_detector;
use crate::sim::tpc::{Beam, Event, Particle, simulate};
use serde_json::json;
use std::io::{self, Write};
use std::path::PathBuf;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Where to write events.csv and particles.csv
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// alice, panda, sphenix, star, or a detector file
    #[arg(long, value_name = "NAME|FILE", default_value = "panda")]
    detector: String,
    /// The field along z [default: the detector's]
    #[arg(long, value_name = "TESLA", allow_negative_numbers = true)]
    field: Option<f64>,
    /// How many events
    #[arg(long, value_name = "N", default_value_t = 10)]
    events: u32,
    /// Chooses the particles and the noise
    #[arg(long, default_value_t = 0)]
    seed: u32,
    #[command(flatten)]
    beam: Beam,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub(super) fn run(args: Args) -> anyhow::Result<()> {
    let mut detector = load_detector(&args.detector)?;
    detector.field = args.field.unwrap_or(detector.field);
    let _folder = OutFolder::claim(&args.out, &["events.csv", "particles.csv"], [&args.detector])?;
    let with_header = |name, header| PendingFile::with(&args.out.join(name), |file| writeln!(file, "{header}"));
    let mut clusters = with_header("events.csv", "event,x,y,z,amplitude,particle,true_pt")?;
    let mut particles = with_header("particles.csv", "event,particle,charge,pt,phi0,kappa,d0,z0,tan_lambda,vx,vy,vz")?;

    let bar = progress::bar(Some(args.events.into()), "events")?;
    for number in 0..args.events {
        let event = simulate(&detector, &args.beam, u64::from(args.seed) << 32 | u64::from(number))?;
        clusters.append(|file| write_clusters(file, number, &event))?;
        particles.append(|file| write_particles(file, number, &event.particles))?;
        bar.inc(1);
    }
    bar.finish_and_clear();
    commit([clusters, particles])?;
    let report = match args.json {
        true => json!({"events": args.events}).to_string(),
        false => format!("{} events and their particles are in {}", args.events, args.out.display()),
    };
    Ok(writeln!(io::stdout(), "{report}")?)
}

fn write_clusters(file: &mut dyn Write, number: u32, event: &Event) -> io::Result<()> {
    for (([x, y, z], amplitude), truth) in event.clusters.iter().zip(&event.amplitudes).zip(&event.truth) {
        write!(file, "{number},{x},{y},{z},{amplitude:.0},")?;
        match *truth {
            Some(index) => writeln!(file, "{index},{:.4}", event.particles[index].pt)?,
            None => writeln!(file, "-1,")?,
        }
    }
    Ok(())
}

fn write_particles(file: &mut dyn Write, number: u32, particles: &[Particle]) -> io::Result<()> {
    for (index, Particle { charge, pt, helix, vertex }) in particles.iter().enumerate() {
        write!(file, "{number},{index},{charge},{pt}")?;
        helix.iter().chain(vertex).try_for_each(|value| write!(file, ",{value}"))?;
        writeln!(file)?;
    }
    Ok(())
}
