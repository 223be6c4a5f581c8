//! `template_cost_node`.

use super::node::{Node, RESULTS};
use super::worker::{Handler, InputSettings, Outcome, Worker};
use crate::Backend;
use crate::io::images::TemplateSettings;
use crate::template::{GreyImage, TemplateCost};
use anyhow::{Context, Result, bail, ensure};
use image::{DynamicImage, ImageBuffer};
use r2r::Publisher;
use r2r::scantrack_msgs::msg::TemplateCost as CostMessage;
use r2r::sensor_msgs::msg::Image;
use serde::{Deserialize, Serialize};
use std::time::Instant;

const QUEUE_SIZE: usize = 100;

#[derive(Default, Serialize, Deserialize)]
struct Settings {
    #[serde(flatten)]
    template: TemplateSettings,
    #[serde(flatten)]
    input: InputSettings<QUEUE_SIZE>,
}

pub(super) fn run(node: &mut Node) -> Result<()> {
    let Settings { template, input } = node.settings()?;
    let worker = Worker::new(&input, template.threads)?;
    let cost = TemplateCost::new(template.load_template()?, template.backend)?;
    let scorer = Scorer { cost, publisher: node.publisher("template_cost", RESULTS)? };
    worker.serve(node, scorer, |_| true)
}

struct Scorer {
    cost: TemplateCost,
    publisher: Publisher<CostMessage>,
}

impl Handler for Scorer {
    type Input = Image;
    const TOPIC: &str = "patches";

    fn backend(&self) -> Backend {
        self.cost.backend()
    }

    fn handle(&mut self, image: Image) -> Result<Outcome> {
        let (header, template) = (image.header.clone(), self.cost.template());
        let patches = to_grey(image).with_context(|| {
            format!("expected an image {} wide and a multiple of {} high", template.width(), template.height())
        })?;
        let started = Instant::now();
        let scores = self.cost.score(&patches)?;
        let (compute, best_cost) = (started.elapsed(), scores.costs[scores.best]);
        let values = vec![("patches", scores.costs.len().to_string()), ("best_cost", format!("{best_cost:.3}"))];
        self.publisher.publish(&CostMessage { header, best: scores.best as u32, best_cost, costs: scores.costs })?;
        Ok(Outcome { compute, values, problem: None })
    }
}

fn to_grey(image: Image) -> Result<GreyImage> {
    let Image { width, height, step, encoding, is_bigendian, mut data, .. } = image;
    let pixel_size = match encoding.as_str() {
        "mono8" | "8UC1" => 1,
        "mono16" | "16UC1" => 2,
        "rgb8" | "bgr8" => 3,
        "rgba8" | "bgra8" => 4,
        _ => bail!("the encoding is {encoding:?}; it must be mono8, mono16, rgb8, bgr8, rgba8 or bgra8"),
    };
    let (rows, row_size, step) = (height as usize, width as usize * pixel_size, step as usize);
    ensure!(rows > 0 && row_size > 0, "the image is {width}×{height}");
    ensure!(step >= row_size, "step is {step}, but a row of {width} {encoding} pixels takes {row_size} bytes");
    let size = (rows - 1) * step + row_size;
    ensure!(data.len() >= size, "{height} rows of {step} bytes need {size} bytes, the data holds {}", data.len());

    if step > row_size {
        (1..rows).for_each(|row| data.copy_within(row * step..row * step + row_size, row * row_size));
    }
    data.truncate(rows * row_size);
    if encoding.starts_with("bgr") {
        data.chunks_exact_mut(pixel_size).for_each(|pixel| pixel.swap(0, 2));
    }
    let pixels = match pixel_size {
        1 => ImageBuffer::from_raw(width, height, data).map(DynamicImage::ImageLuma8),
        2 => {
            let read = if is_bigendian == 0 { u16::from_le_bytes } else { u16::from_be_bytes };
            let values = data.as_chunks().0.iter().copied().map(read).collect();
            ImageBuffer::from_raw(width, height, values).map(DynamicImage::ImageLuma16)
        }
        3 => ImageBuffer::from_raw(width, height, data).map(DynamicImage::ImageRgb8),
        _ => ImageBuffer::from_raw(width, height, data).map(DynamicImage::ImageRgba8),
    };
    Ok(GreyImage::from_dynamic(pixels.expect("the data was cut to the image's size"))?)
}
