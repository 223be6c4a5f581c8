//! Which channel and slice each page of a TIFF holds, as its description tells.

use crate::io::Parsed;
use serde::Deserialize;

const MOST_CHANNELS_OF_A_PICTURE: usize = 4;

/// The axes that the pages run along, the fastest first: a letter as ImageJ and OME use them, and a length.
#[derive(Clone, Default)]
pub(super) struct Hyperstack {
    axes: Vec<(char, usize)>,
    /// Whether the pages may lie end to end behind one directory, as in ImageJ's large stacks.
    pub may_share_directory: bool,
}

/// What the Python package tifffile writes.
#[derive(Deserialize)]
struct Shaped {
    shape: Vec<usize>,
    #[serde(default)]
    axes: String,
    #[serde(default)]
    truncated: bool,
}

impl Hyperstack {
    /// `None` for a description that tells nothing.
    pub fn of(description: &str, [width, height]: [u32; 2]) -> Option<Self> {
        let after = |name: &str| Some(description.split_once(name)?.1);
        let number = |name: &str| after(name)?.split(|c: char| !c.is_ascii_digit()).next()?.parse::<usize>().ok();
        let (mut axes, may_share_directory): (Vec<_>, _) = if description.starts_with("ImageJ=") {
            let [channels, frames] = ["\nchannels=", "\nframes="].map(|name| number(name).unwrap_or(1).max(1));
            let slices = number("\nimages=").map(|images| images / channels / frames).or(number("\nslices="));
            (vec![('C', channels), ('Z', slices.unwrap_or(1)), ('T', frames)], true)
        } else if let Some(order) = after("DimensionOrder=\"XY") {
            let length = |axis: char| (axis, number(&format!(" Size{axis}=\"")).unwrap_or(1));
            (order.chars().take(3).map(length).collect(), false)
        } else {
            let Shaped { shape, axes, truncated } = serde_json::from_str(description).ok()?;
            let page = shape.windows(2).rposition(|sides| sides == [height as usize, width as usize])?;
            let letters = axes.chars().chain(std::iter::repeat('?'));
            let slowest_first: Vec<_> = letters.zip(shape[..page].iter().copied()).collect();
            (slowest_first.into_iter().rev().collect(), truncated)
        };
        axes.retain(|&(_, length)| length > 1);
        Some(Self { axes, may_share_directory })
    }

    /// Every page is a slice.
    pub fn plain(pages: usize) -> Self {
        Self { axes: vec![('Z', pages)], may_share_directory: false }
    }

    pub fn pages(&self) -> usize {
        self.axes.iter().fold(1, |pages, &(_, length)| pages.saturating_mul(length))
    }

    pub fn channels(&self) -> usize {
        self.axes.iter().find(|(axis, _)| *axis == 'C').map_or(1, |&(_, length)| length)
    }

    /// Whether the pages are only nominally channels, as tifffile calls those of any stack that it saves for ImageJ.
    pub fn mislabels_slices(&self) -> bool {
        matches!(self.axes[..], [('C', channels)] if channels > MOST_CHANNELS_OF_A_PICTURE)
    }

    /// The pages of one channel, counted from 0. The one other axis is the depth, whatever it is called.
    pub fn pages_of(&self, channel: usize) -> Parsed<impl Iterator<Item = usize> + use<>> {
        let (channels, pages) = (self.channels(), self.pages());
        if self.axes.len() > 1 + usize::from(channels > 1) {
            let axes: Vec<_> = self.axes.iter().rev().map(|(axis, length)| format!("{length} ({axis})")).collect();
            return Err(format!(
                "it holds {} pages, which is more than one volume; save one by itself",
                axes.join(" × ")
            ));
        }
        let depth = pages / channels;
        let (first, step) =
            if matches!(self.axes[..], [('C', _), ..]) { (channel, channels) } else { (channel * depth, 1) };
        Ok((first..pages).step_by(step).take(depth))
    }
}
