//! The template cost beside a bare upload of the same bytes, and the tracer.
//!
//! `cargo bench --bench template`. With SCANTRACK_TEST_DATA set, it also traces the volumes there.

use anyhow::Result;
use cudarc::driver::CudaContext;
use scantrack::Backend;
use scantrack::io::images::{read_swc, read_volume};
use scantrack::sim::tubes::{self, TubeScene};
use scantrack::template::{GreyImage, TemplateCost, TraceConfig, Tracer, Tree, Volume};
use std::path::Path;
use std::time::Instant;

const BATCHES: [usize; 3] = [1_000, 10_000, 100_000];
const COST_RUNS: usize = 101;
const TRACE_RUNS: usize = 3;
const DIADEM_VOLUMES: [&str; 3] = ["OP_1", "OP_4", "OP_6"];
const DIADEM_SPACING: [f32; 3] = [1.0, 1.0, 3.03];
const TOLERANCE: f32 = 4.0;

fn main() -> Result<()> {
    let has_gpu = TemplateCost::new(GreyImage::tube_template(), Backend::Auto)?.backend() == Backend::Cuda;
    let backends: &[Backend] = if has_gpu { &[Backend::Cuda, Backend::Cpu] } else { &[Backend::Cpu] };

    println!("template cost: median ms, from host memory to host memory");
    for count in BATCHES {
        let patches = tubes::patches(count, 0, 1)?;
        for &backend in backends {
            let mut cost = TemplateCost::new(GreyImage::tube_template(), backend)?;
            let (ms, _) = median_ms(COST_RUNS, || Ok(cost.score(&patches)?))?;
            print!("{count:>7} patches  {:<4} {ms:8.3}", backend.to_string());
            if backend == Backend::Cuda {
                let upload = bare_upload_ms(patches.pixels())?;
                print!("  bare upload {upload:.3}, ratio {:.2}", ms / upload);
            }
            println!();
        }
    }

    println!("\ntrace: median ms, from the volume in host memory to the tree");
    let (volume, truth) = TubeScene::default().render()?;
    trace("simulated", &volume, &truth, &TraceConfig::default(), backends)?;
    let Some(data) = std::env::var_os("SCANTRACK_TEST_DATA") else { return Ok(()) };
    let mut config = TraceConfig::default();
    (config.bright, config.spacing) = (true, DIADEM_SPACING);
    for name in DIADEM_VOLUMES {
        let path = Path::new(&data).join("volumes").join(name);
        let (volume, gold) = (read_volume(&path.with_extension("tif"))?, read_swc(&path.with_extension("swc"))?);
        trace(name, &volume, &gold, &config, backends)?;
    }
    Ok(())
}

fn trace(name: &str, volume: &Volume, reference: &Tree, config: &TraceConfig, backends: &[Backend]) -> Result<()> {
    for &backend in backends {
        let mut tracer = Tracer::new(config.clone(), backend)?;
        let (ms, trace) = median_ms(TRACE_RUNS, || Ok(tracer.trace(volume, reference.nodes()[0].position)?))?;
        let found = trace.tree.agreement(reference, config.spacing, TOLERANCE);
        let backend = backend.to_string();
        println!("{name:<10} {backend:<4} {ms:8.1}  precision {:.3}, recall {:.3}", found.precision, found.recall);
    }
    Ok(())
}

/// A copy from the same ordinary, pageable memory into a buffer that already exists.
fn bare_upload_ms(bytes: &[u8]) -> Result<f64> {
    let stream = CudaContext::new(0)?.new_stream()?;
    let mut buffer = stream.alloc_zeros::<u8>(bytes.len())?;
    let upload = || {
        stream.memcpy_htod(bytes, &mut buffer)?;
        Ok(stream.synchronize()?)
    };
    Ok(median_ms(COST_RUNS, upload)?.0)
}

/// The median time of `runs` calls, and the result of a first one that warms up.
fn median_ms<T>(runs: usize, mut work: impl FnMut() -> Result<T>) -> Result<(f64, T)> {
    let result = work()?;
    let time = |_| {
        let started = Instant::now();
        work().map(|_| started.elapsed().as_secs_f64() * 1e3)
    };
    let mut times: Vec<f64> = (0..runs).map(time).collect::<Result<_>>()?;
    times.sort_by(f64::total_cmp);
    Ok((times[runs / 2], result))
}
