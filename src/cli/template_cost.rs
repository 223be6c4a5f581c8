//! `scantrack template-cost`.

use super::options::ComputeOptions;
use super::out_folder::spare_inputs;
use crate::Error;
use crate::io::images::{TemplateSettings, dimensions, read_image, write_image};
use crate::io::{atomic, config};
use crate::template::TemplateCost;
use std::io::Write;
use std::path::PathBuf;

#[derive(clap::Args)]
pub(super) struct Args {
    /// A PNG, BMP or TIFF of patches stacked from top to bottom, each the size of the template
    image: PathBuf,
    /// The template [default: 20×10, two views of a dark tube]
    #[arg(long, value_name = "IMAGE")]
    template: Option<PathBuf>,
    /// Write |pixel − template| for every patch to this image
    #[arg(long, value_name = "IMAGE")]
    difference: Option<PathBuf>,
    /// Write the winning patch to this image
    #[arg(long, value_name = "IMAGE")]
    winner: Option<PathBuf>,
    #[command(flatten)]
    compute: ComputeOptions,
}

pub(super) fn run(args: Args) -> anyhow::Result<()> {
    let mut settings: TemplateSettings = config::load(args.compute.config.as_deref(), &["template_cost_node"])?;
    let backend = args.compute.start(settings.backend, settings.threads)?;
    settings.template = args.template.unwrap_or(settings.template);
    let inputs = [&args.image, &settings.template].into_iter().chain(&args.compute.config);
    spare_inputs(args.difference.iter().chain(&args.winner), inputs, "name for the picture")?;
    let mut pipeline = TemplateCost::new(settings.load_template()?, backend)?;
    // By the header, since unpacking an image of the wrong shape can take gigabytes.
    let shape = dimensions(&args.image)?.map(|side| side as usize);
    pipeline.check_shape(shape).map_err(|error| Error::file(&args.image, error))?;
    let patches = read_image(&args.image)?;
    let scores = pipeline.score(&patches)?;

    let pattern = pipeline.template().pixels();
    let mut pictures = Vec::new();
    if let Some(path) = &args.difference {
        let pairs = patches.pixels().iter().zip(pattern.iter().cycle());
        let difference: Vec<u8> = pairs.map(|(pixel, wanted)| pixel.abs_diff(*wanted)).collect();
        pictures.push(write_image(path, patches.width(), &difference)?);
    }
    if let Some(path) = &args.winner {
        let winner = &patches.pixels()[scores.best * pattern.len()..][..pattern.len()];
        pictures.push(write_image(path, patches.width(), winner)?);
    }
    atomic::commit(pictures)?;

    let (best, count) = (scores.best, scores.costs.len());
    let report = if args.compute.json {
        serde_json::json!({ "best": best, "costs": scores.costs, "backend": pipeline.backend() }).to_string()
    } else {
        format!("best of {count} patches: {best} (from 0), with cost {:.3}", scores.costs[best])
    };
    Ok(writeln!(std::io::stdout(), "{report}")?)
}
