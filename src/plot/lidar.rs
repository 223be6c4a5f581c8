//! A lidar map and the path through it, from above.

use super::{Canvas, Drawn, FONT, render};
use crate::Result;
use crate::cloud::Point;
use crate::io::atomic::PendingFile;
use nalgebra::Isometry3;
use plotters::prelude::*;
use std::ops::Range;
use std::path::Path;

const SIZE: (u32, u32) = (1200, 900);
const MARGIN: u32 = 16;
const AXIS: u32 = 56;
const CAPTION: u32 = 36;
/// The share of the map's points that may fall outside the picture on each side.
const OUTLYING: f64 = 0.01;
/// Enough points to judge the map's extent by.
const EXTENT_SAMPLES: usize = 20_000;
const PATH: RGBColor = RGBColor(213, 94, 0);
const REFERENCE: RGBColor = RGBColor(0, 114, 178);
const LOOP: RGBColor = RGBColor(0, 158, 115);
/// The map's darkest and lightest colour.
const INK: [[f64; 3]; 2] = [[25.0, 35.0, 55.0], [228.0, 232.0, 238.0]];

/// What to draw, all in the map's frame.
#[derive(Default)]
pub(crate) struct Overview<'a> {
    pub title: &'a str,
    pub map: &'a [Point],
    pub path: &'a [Isometry3<f64>],
    /// Empty where there is none.
    pub reference: &'a [Isometry3<f64>],
    /// Pairs of indices into `path`.
    pub loops: &'a [[usize; 2]],
}

impl Overview<'_> {
    pub fn render(&self, file: &Path) -> Result<PendingFile> {
        render(file, SIZE, |canvas| self.draw(canvas))
    }

    fn draw(&self, canvas: &Canvas) -> Drawn {
        let (heading, body) = canvas.split_vertically(CAPTION);
        heading.titled(self.title, (FONT, 24))?;
        let pixels = [SIZE.0 - AXIS - 2 * MARGIN, SIZE.1 - CAPTION - AXIS - 2 * MARGIN].map(|n| n as usize);
        let [x, y] = self.view(pixels);
        let mut chart = ChartBuilder::on(&body)
            .margin(MARGIN)
            .x_label_area_size(AXIS)
            .y_label_area_size(AXIS)
            .build_cartesian_2d(x.clone(), y.clone())?;
        let area = chart.plotting_area().strip_coord_spec();
        for (pixel, colour) in self.shade_map(&[x, y], pixels) {
            area.draw_pixel(pixel, &colour)?;
        }
        chart.configure_mesh().disable_mesh().x_desc("x (m)").y_desc("y (m)").label_style((FONT, 15)).draw()?;

        let swatch = |colour: RGBColor| move |(x, y)| PathElement::new([(x, y), (x + 20, y)], colour.stroke_width(3));
        for (name, poses, colour) in [("reference", self.reference, REFERENCE), ("path", self.path, PATH)] {
            if !poses.is_empty() {
                // Link by link: plotters fills a wide line as one polygon, in which a second lap cancels the first.
                let links = poses.windows(2).map(|link| [ground(&link[0]), ground(&link[1])]);
                let line = links.map(|ends| PathElement::new(ends, colour.stroke_width(2)));
                chart.draw_series(line)?.label(name).legend(swatch(colour));
            }
        }
        if !self.loops.is_empty() {
            let ends = || self.loops.iter().map(|pair| pair.map(|index| ground(&self.path[index])));
            chart.draw_series(ends().flatten().map(|end| Circle::new(end, 4, LOOP.filled())))?;
            let lines = ends().map(|ends| PathElement::new(ends, LOOP.stroke_width(2)));
            chart.draw_series(lines)?.label("loops").legend(swatch(LOOP));
        }
        chart.draw_series(self.path.first().map(|start| Circle::new(ground(start), 6, PATH.filled())))?;
        let mut legend = chart.configure_series_labels();
        legend.position(SeriesLabelPosition::UpperRight).label_font((FONT, 16));
        Ok(legend.background_style(WHITE.mix(0.85)).draw()?)
    }

    /// The x and y ranges that hold the paths and nearly all of the map, at one scale.
    fn view(&self, pixels: [usize; 2]) -> [Range<f64>; 2] {
        let extents = [0, 1].map(|axis| {
            let sample = self.map.iter().step_by(self.map.len() / EXTENT_SAMPLES + 1);
            let mut map: Vec<f64> = sample.map(|point| f64::from(point[axis])).collect();
            map.sort_by(f64::total_cmp);
            let outlying = (map.len() as f64 * OUTLYING) as usize;
            let paths = self.path.iter().chain(self.reference).map(|pose| pose.translation.vector[axis]);
            let all = paths.chain(map[outlying..map.len() - outlying].iter().copied()).filter(|v| v.is_finite());
            all.map(|v| (v, v)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or_default()
        });
        let needed = |axis: usize| (1.1 * (extents[axis].1 - extents[axis].0)).max(1.0) / pixels[axis] as f64;
        let metres_a_pixel = needed(0).max(needed(1));
        [0, 1].map(|axis| {
            let (middle, half) =
                (extents[axis].0.midpoint(extents[axis].1), metres_a_pixel * pixels[axis] as f64 / 2.0);
            middle - half..middle + half
        })
    }

    /// The pixels that hold points, darker for more of them, so that walls stand out from the ground.
    fn shade_map(&self, view: &[Range<f64>; 2], pixels: [usize; 2]) -> Vec<((i32, i32), RGBColor)> {
        let mut counts = vec![0_u32; pixels[0] * pixels[1]];
        for point in self.map {
            let share = [0, 1].map(|i| (f64::from(point[i]) - view[i].start) / (view[i].end - view[i].start));
            if share.iter().all(|share| (0.0..1.0).contains(share)) {
                let [column, row] = [0, 1].map(|axis| (share[axis] * pixels[axis] as f64) as usize);
                counts[(pixels[1] - 1 - row) * pixels[0] + column] += 1;
            }
        }
        let mut filled: Vec<u32> = counts.iter().copied().filter(|&count| count > 0).collect();
        filled.sort_unstable();
        let darkest = filled.get(filled.len() * 97 / 100).map_or(1.0, |&count| f64::from(count));
        let shade = |(index, &count): (usize, &u32)| {
            let darkness = (f64::from(count) / darkest).min(1.0);
            let [r, g, b] = [0, 1, 2].map(|i| (INK[1][i] + darkness * (INK[0][i] - INK[1][i])) as u8);
            (((index % pixels[0]) as i32, (index / pixels[0]) as i32), RGBColor(r, g, b))
        };
        counts.iter().enumerate().filter(|(_, count)| **count > 0).map(shade).collect()
    }
}

fn ground(pose: &Isometry3<f64>) -> (f64, f64) {
    (pose.translation.x, pose.translation.y)
}
